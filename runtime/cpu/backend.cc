#include "runtime/cpu/backend.h"

#include <mutex>

#include "runtime/cpu/ieee.h"
#include "runtime/cpu/loaded_code.h"
#include "runtime/memory.h"
#include "runtime/per_thread.h"
#include "runtime/thread_pool.h"
#include "runtime/timeline.h"
#include "support/arithmetic.h"

namespace tenfuse::runtime {
namespace {

int ThreadsFor(const Plan::Step& step, const Sizes& sizes, int most) {
  const int64_t useful = std::min(sizes[step.cycles] / kCyclesPerThread, sizes[step.tasks]);
  return static_cast<int>(std::clamp<int64_t>(useful, 1, most));
}

// A thread that writes to the end of its scratch prefetches beyond it, and would keep taking the
// next thread's cache lines.
int64_t ScratchStride(const Plan::Step& step, const Sizes& sizes, int threads) {
  constexpr int64_t kGap = 4096;
  const int64_t bytes = sizes[step.scratch_bytes];
  return bytes == 0 || threads == 1 ? bytes : CheckedAdd(bytes, kGap);
}

struct Arguments {
  std::vector<void*> buffers;
  std::vector<void*> step_buffers;
  std::vector<int64_t> step_sizes;
};

class Launch {
 public:
  Launch(const Plan& plan, const Sizes& sizes, const LoadedCode& code, int threads)
      : plan_(plan), sizes_(sizes), code_(code), threads_(threads) {}

  // The outputs are row-major, and share memory with nothing.
  void Run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
    auto& arguments = KeptOnThisThread<Arguments>();
    std::vector<void*>& buffers = arguments.buffers;
    std::vector<Tensor> packed;
    buffers.clear();
    for (const Tensor& input : inputs)
      buffers.push_back((input.IsContiguous() ? input : packed.emplace_back(input.Clone())).data());
    for (const Tensor& output : outputs) buffers.push_back(output.data());
    for (const Tensor& constant : plan_.constants) buffers.push_back(constant.data());
    const Allocation arena =
        plan_.temporary_offsets.empty() ? Allocation() : Allocate(plan_.ArenaBytes(sizes_));
    for (const Slot offset : plan_.temporary_offsets)
      buffers.push_back(arena.get() + sizes_[offset]);
    std::vector<Allocation> apart;
    for (const Slot bytes : plan_.guarded_bytes) {
      void*& buffer = buffers[buffers.size() - plan_.guarded_bytes.size() + apart.size()];
      buffer = apart.emplace_back(Allocate(std::max<int64_t>(sizes_[bytes], 0))).get();
    }
    Timeline* timeline = Timeline::Current();
    for (const Plan::Kernel& kernel : plan_.kernels) {
      if (timeline) timeline->Begin();
      for (const Plan::Step& step : Choose(kernel, sizes_).steps) Run(step, arguments);
      if (timeline) timeline->End(plan_, &kernel - plan_.kernels.data(), sizes_);
    }
  }

 private:
  // The earliest task's failure wins, as it would on one thread.
  struct FirstFailure {
    std::mutex mutex;
    std::optional<std::pair<int64_t, Failure>> found;

    void Report(int64_t task, const Failure& failure) {
      const std::scoped_lock lock(mutex);
      if (!found || task < found->first) found = {task, failure};
    }
  };

  void Run(const Plan::Step& step, Arguments& arguments) const {
    if (sizes_[step.tasks] <= 0) return;
    arguments.step_buffers.clear();
    arguments.step_sizes.clear();
    for (const int buffer : step.buffers)
      arguments.step_buffers.push_back(arguments.buffers[buffer]);
    for (const Slot size : step.sizes) arguments.step_sizes.push_back(sizes_[size]);
    const int threads = ThreadsFor(step, sizes_, threads_);
    const int64_t stride = ScratchStride(step, sizes_, threads);
    const Allocation scratch =
        stride == 0 ? Allocation() : Allocate(CheckedMultiply(stride, threads));

    FirstFailure first;
    // By value: each cache line that a worker has to fetch from this thread delays its start.
    const auto run = [&first, function = code_.function(step.function),
                      buffers = arguments.step_buffers.data(), sizes = arguments.step_sizes.data(),
                      base = scratch.get(), stride](int thread, int64_t begin, int64_t end) {
      const IeeeArithmetic ieee;
      Failure failure;
      if (!function(buffers, sizes, begin, end, base + thread * stride, &failure))
        first.Report(begin, failure);
    };
    threads == 1 ? run(0, 0, sizes_[step.tasks]) : ParallelFor(sizes_[step.tasks], threads, run);
    if (first.found) plan_.Throw(first.found->second);
  }

  const Plan& plan_;
  const Sizes& sizes_;
  const LoadedCode& code_;
  int threads_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(const CpuCode& code, int threads) : code_(code), threads_(threads) {}

  Tensor NewOutput(DType dtype, Tensor::Dims shape, std::span<const Tensor>,
                   Stream) const override {
    return Tensor::Empty(dtype, std::move(shape));
  }

  void Run(const Plan& plan, const Sizes& sizes, std::span<const Tensor> inputs,
           std::span<const Tensor> outputs, Stream) const override {
    const Launch launch(plan, sizes, code_, threads_);
    const auto is_direct = [&](const Tensor& output) {
      return output.IsContiguous() && !OverlapsAny(output, inputs);
    };
    if (std::ranges::all_of(outputs, is_direct)) return launch.Run(inputs, outputs);
    std::vector<Tensor> staged;
    for (const Tensor& output : outputs) {
      staged.push_back(is_direct(output) ? output : Tensor::Empty(output.dtype(), output.shape()));
    }
    launch.Run(inputs, staged);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (staged[i].data() != outputs[i].data()) outputs[i].CopyFrom(staged[i]);
    }
  }

  int64_t ScratchBytes(const Plan::Step& step, const Sizes& sizes) const override {
    const int threads = ThreadsFor(step, sizes, threads_);
    return ScratchStride(step, sizes, threads) * threads;
  }

 private:
  LoadedCode code_;
  int threads_;
};

}  // namespace

std::unique_ptr<Backend> MakeCpuBackend(const CpuCode& code, int threads) {
  return std::make_unique<CpuBackend>(code, threads);
}

}  // namespace tenfuse::runtime
