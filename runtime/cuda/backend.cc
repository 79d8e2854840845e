#include "runtime/cuda/backend.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/cuda/cublas.h"
#include "runtime/cuda/loaded_plan.h"
#include "runtime/timeline.h"
#include "support/check.h"

namespace tenfuse::runtime {
namespace {

using cuda::DeviceOf;
using cuda::IsDirect;
using cuda::LoadedPlan;
using cuda::Queue;

// As in the prelude of the CUDA source. It starts as zeros, and a failure raises the rank.
struct FailureRecord {
  Failure failure;
  uint64_t rank = 0;
  int64_t lock = 0;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(CudaCode code) : loadings_(std::move(code)) {}

  Tensor NewOutput(DType dtype, Tensor::Dims shape, std::span<const Tensor> inputs,
                   Stream stream) const override {
    if (inputs.empty() || !inputs[0].IsOnDevice()) return Tensor::Empty(dtype, std::move(shape));
    return Queue(inputs[0].device(), stream).Empty(dtype, std::move(shape));
  }

  int64_t ScratchBytes(const Plan::Step&, const Sizes&) const override { return 0; }

  void Run(const Plan& plan, const Sizes& sizes, std::span<const Tensor> inputs,
           std::span<const Tensor> outputs, Stream stream) const override {
    Queue queue(DeviceOf(plan.signature, inputs, outputs), stream);
    LoadedPlan& loaded = loadings_.On(queue, plan.constants);
    if (loadings_.code().has_checks) queue.RequireNoCapture();

    std::vector<Tensor> tensors;
    tensors.reserve(inputs.size() + outputs.size());
    for (const Tensor& input : inputs) tensors.push_back(loaded.Import(input, queue));
    for (const Tensor& output : outputs) {
      const bool direct = IsDirect(output) && !OverlapsAny(output, inputs);
      tensors.push_back(direct ? output : queue.Empty(output.dtype(), output.shape()));
    }
    RunKernels(plan, sizes, tensors, loaded, queue);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& result = tensors[inputs.size() + i];
      if (!outputs[i].IsOnDevice()) {
        queue.Download(result, outputs[i]);
      } else if (result.data() != outputs[i].data()) {
        loaded.Copy(outputs[i], result, queue);
      }
    }
    if (queue.TouchesHost()) queue.Wait();
  }

 private:
  // `tensors` are the inputs and then the outputs.
  void RunKernels(const Plan& plan, const Sizes& sizes, std::span<const Tensor> tensors,
                  LoadedPlan& loaded, Queue& queue) const {
    const auto address = [](const Tensor& tensor) {
      return reinterpret_cast<int64_t>(tensor.data());
    };
    const int64_t arena_bytes = plan.ArenaBytes(sizes);
    const Tensor arena = arena_bytes > 0 ? queue.Empty(DType::kUInt8, {arena_bytes}) : Tensor();
    const Tensor record = loadings_.code().has_checks
                              ? queue.Empty(DType::kUInt8, {sizeof(FailureRecord)})
                              : Tensor();
    if (loadings_.code().has_checks)
      cuda::TheDriver().cuMemsetD8Async(record.data(), 0, record.bytes(), queue.stream());

    std::vector<int64_t> buffers;
    for (const Tensor& tensor : tensors) buffers.push_back(address(tensor));
    for (const Tensor& constant : loaded.constants()) buffers.push_back(address(constant));
    for (const Slot offset : plan.temporary_offsets)
      buffers.push_back(address(arena) + sizes[offset]);

    std::vector<cuda::KernelCall> calls;
    size_t launched = 0;
    const auto launch = [&] {
      loaded.launcher().Launch(std::span(calls).subspan(std::exchange(launched, calls.size())),
                               queue);
    };
    Timeline* timeline = Timeline::Current();
    if (timeline) queue.Wait();
    for (const Plan::Kernel& kernel : plan.kernels) {
      if (timeline) timeline->Begin();
      const Plan::Variant& variant = Choose(kernel, sizes);
      if (variant.library) {
        launch();
        cuda::Multiply(
            variant.library->Map([&](Slot slot) { return sizes[slot]; },
                                 [&](int buffer) { return std::bit_cast<void*>(buffers[buffer]); }),
            queue);
      }
      for (const Plan::Step& step : variant.steps) {
        if (sizes[step.tasks] <= 0) continue;
        const auto extent = [&](Slot slot) { return static_cast<unsigned>(sizes[slot]); };
        cuda::KernelCall call{loaded.function(step.function), extent(step.tasks),
                              extent(step.threads_x), extent(step.threads_y)};
        call.arguments.reserve(step.buffers.size() + step.sizes.size() + 2);
        for (const int buffer : step.buffers) call.arguments.push_back(buffers[buffer]);
        for (const Slot size : step.sizes) call.arguments.push_back(sizes[size]);
        call.arguments.insert(call.arguments.end(), {address(record), std::ssize(calls)});
        calls.push_back(std::move(call));
      }
      if (!timeline) continue;
      launch();
      queue.Wait();
      timeline->End(plan, &kernel - plan.kernels.data(), sizes);
    }
    launch();

    if (!loadings_.code().has_checks) return;
    const Tensor copy = Tensor::Empty(record.dtype(), record.shape());
    queue.Download(record, copy);
    queue.Wait();
    const auto* found = static_cast<const FailureRecord*>(copy.data());
    if (found->rank != 0) plan.Throw(found->failure);
  }

  cuda::Loadings loadings_;
};

}  // namespace

std::unique_ptr<Backend> MakeCudaBackend(CudaCode code) {
  return std::make_unique<CudaBackend>(std::move(code));
}

}  // namespace tenfuse::runtime
