#include "runtime/cuda/loaded_plan.h"
#include "runtime/cuda/routines.h"

namespace tenfuse::runtime {
namespace {

using cuda::LoadedPlan;

class CudaVisit final : public Visit {
 public:
  CudaVisit(int device, Stream stream, const cuda::Loadings& loadings)
      : queue_(device, stream), loaded_(loadings.On(queue_, {})) {}

  Tensor Empty(DType dtype, Tensor::Dims shape) override {
    return queue_.Empty(dtype, std::move(shape));
  }
  Tensor Import(const Tensor& tensor) override { return loaded_.Import(tensor, queue_); }

  Tensor Export(const Tensor& tensor) override {
    Tensor copy = Tensor::Empty(tensor.dtype(), tensor.shape());
    Copy(copy, tensor);
    return copy;
  }

  void Copy(const Tensor& to, const Tensor& from) override {
    if (to.IsOnDevice()) return loaded_.Copy(to, from, queue_);
    queue_.Download(from, to);
    queue_.Wait();
  }

  void Run(Routine routine, std::span<const Tensor> operands, std::span<const int64_t> sizes,
           std::span<Tensor> results) override {
    RunRoutine(routine, operands, sizes, results, *this, queue_, loaded_);
  }

  void Wait() override { queue_.Wait(); }

 private:
  cuda::Queue queue_;
  LoadedPlan& loaded_;
};

class CudaMachine final : public Machine {
 public:
  explicit CudaMachine(CudaCode code) : loadings_(std::move(code)) {}

  std::unique_ptr<Visit> Begin(const Signature& signature, std::span<const Tensor> inputs,
                               std::span<const Tensor> outputs, Stream stream) const override {
    return std::make_unique<CudaVisit>(cuda::DeviceOf(signature, inputs, outputs), stream,
                                       loadings_);
  }

 private:
  cuda::Loadings loadings_;
};

}  // namespace

std::unique_ptr<Machine> MakeCudaMachine(CudaCode code) {
  return std::make_unique<CudaMachine>(std::move(code));
}

}  // namespace tenfuse::runtime
