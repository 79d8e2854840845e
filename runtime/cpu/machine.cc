#include "runtime/cpu/level.h"
#include "runtime/cpu/routines.h"
#include "support/check.h"

namespace tenfuse::runtime {
namespace {

class CpuVisit final : public Visit {
 public:
  explicit CpuVisit(int threads) : threads_(threads) {}

  Tensor Empty(DType dtype, Tensor::Dims shape) override {
    return Tensor::Empty(dtype, std::move(shape));
  }

  // Unlike generated code, C++ may not read a misaligned element.
  Tensor Import(const Tensor& tensor) override {
    const bool aligned = reinterpret_cast<uintptr_t>(tensor.data()) % ByteSize(tensor.dtype()) == 0;
    return tensor.IsContiguous() && aligned && tensor.data() ? tensor : tensor.Clone();
  }
  Tensor Export(const Tensor& tensor) override { return tensor; }

  void Copy(const Tensor& to, const Tensor& from) override {
    const auto axis = static_cast<size_t>(
        std::ranges::find_if(to.shape(), [](int64_t size) { return size > 1; }) -
        to.shape().begin());
    const int threads =
        static_cast<int>(std::min<int64_t>(to.bytes() / 16 / kCyclesPerThread, threads_));
    if (threads <= 1) return to.CopyFrom(from);
    ParallelFor(to.shape()[axis], threads, [&](int, int64_t begin, int64_t end) {
      const auto part = [&](const Tensor& whole) {
        Tensor::Dims shape = whole.shape();
        shape[axis] = end - begin;
        return Tensor::View(whole.dtype(),
                            static_cast<char*>(whole.data()) + begin * whole.Strides()[axis], shape,
                            whole.Strides());
      };
      part(to).CopyFrom(part(from));
    });
  }

  void Run(Routine routine, std::span<const Tensor> operands, std::span<const int64_t> sizes,
           std::span<Tensor> results) override {
    const cpu::Job job{operands, sizes, results, *this, threads_};
    switch (routine) {
      case Routine::kSort: return cpu::Sort(job);
      case Routine::kSelect: return cpu::Select(job);
      case Routine::kScatter: return cpu::Scatter(job);
      case Routine::kCholesky: return cpu::Cholesky(job);
      case Routine::kSolve: return cpu::Solve(job);
      default: return cpu::Nonzero(job);
    }
  }

 private:
  int threads_;
};

class CpuMachine final : public Machine {
 public:
  explicit CpuMachine(int threads) : threads_(threads) { RequireSse42(); }

  std::unique_ptr<Visit> Begin(const Signature&, std::span<const Tensor>, std::span<const Tensor>,
                               Stream) const override {
    return std::make_unique<CpuVisit>(threads_);
  }

 private:
  int threads_;
};

}  // namespace

std::unique_ptr<Machine> MakeCpuMachine(int threads) {
  return std::make_unique<CpuMachine>(threads);
}

}  // namespace tenfuse::runtime
