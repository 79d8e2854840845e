#include "runtime/cpu/backend.h"

#include <array>
#include <memory_resource>
#include <mutex>

#include "runtime/cpu/ieee.h"
#include "runtime/cpu/loaded_code.h"
#include "runtime/memory.h"
#include "runtime/thread_pool.h"
#include "runtime/timeline.h"
#include "support/arithmetic.h"

namespace tenfuse::runtime {
namespace {

int ThreadsFor(const Plan::Step& step, const Sizes& sizes, int most) {
  const int64_t useful = std::min(sizes[step.cycles] / kCyclesPerThread, sizes[step.tasks]);
  return static_cast<int>(std::clamp<int64_t>(useful, 1, most));
}

class Launch {
 public:
  Launch(const Plan& plan, const Sizes& sizes, const LoadedCode& code, int threads)
      : plan_(plan), sizes_(sizes), code_(code), threads_(threads) {}

  // The outputs are row-major, and share memory with nothing.
  void Run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
    std::vector<Tensor> packed;
    buffers_.reserve(inputs.size() + outputs.size() + plan_.constants.size() +
                     plan_.temporary_offsets.size());
    for (const Tensor& input : inputs) {
      buffers_.push_back(
          (input.IsContiguous() ? input : packed.emplace_back(input.Clone())).data());
    }
    for (const Tensor& output : outputs) buffers_.push_back(output.data());
    for (const Tensor& constant : plan_.constants) buffers_.push_back(constant.data());
    const Allocation arena =
        plan_.temporary_offsets.empty() ? Allocation() : Allocate(plan_.ArenaBytes(sizes_));
    for (const Slot offset : plan_.temporary_offsets)
      buffers_.push_back(arena.get() + sizes_[offset]);
    Timeline* timeline = Timeline::Current();
    for (const Plan::Kernel& kernel : plan_.kernels) {
      if (timeline) timeline->Begin();
      for (const Plan::Step& step : Choose(kernel, sizes_).steps) Run(step);
      if (timeline) timeline->End(plan_, &kernel - plan_.kernels.data(), sizes_);
    }
  }

 private:
  void Run(const Plan::Step& step) {
    if (sizes_[step.tasks] <= 0) return;
    step_buffers_.resize(step.buffers.size());
    step_sizes_.resize(step.sizes.size());
    for (size_t i = 0; i < step.buffers.size(); ++i) step_buffers_[i] = buffers_[step.buffers[i]];
    for (size_t i = 0; i < step.sizes.size(); ++i) step_sizes_[i] = sizes_[step.sizes[i]];
    const int threads = ThreadsFor(step, sizes_, threads_);
    const int64_t stride = sizes_[step.scratch_bytes];
    const Allocation scratch =
        stride == 0 ? Allocation() : Allocate(CheckedMultiply(stride, threads));

    // By value: each cache line that a worker has to fetch from this thread delays its start.
    ParallelFor(sizes_[step.tasks], threads,
                [this, function = code_.function(step.function), buffers = step_buffers_.data(),
                 sizes = step_sizes_.data(), base = scratch.get(),
                 stride](int thread, int64_t begin, int64_t end) {
                  const IeeeArithmetic ieee;
                  Failure failure;
                  if (!function(buffers, sizes, begin, end, base + thread * stride, &failure)) {
                    Report(begin, failure);
                  }
                });
    if (failed_task_ != kNoTask) plan_.Throw(failure_);
  }

  // The earliest task's failure wins, as it would on one thread.
  void Report(int64_t task, const Failure& failure) {
    const std::scoped_lock lock(mutex_);
    if (task > failed_task_) return;
    failed_task_ = task;
    failure_ = failure;
  }

  static constexpr int64_t kNoTask = std::numeric_limits<int64_t>::max();

  const Plan& plan_;
  const Sizes& sizes_;
  const LoadedCode& code_;
  int threads_;
  std::array<std::byte, 1024> storage_;  // Spares small plans the heap.
  std::pmr::monotonic_buffer_resource memory_{storage_.data(), storage_.size()};
  std::pmr::polymorphic_allocator<> allocator_{&memory_};
  std::pmr::vector<void*> buffers_{allocator_};
  std::pmr::vector<void*> step_buffers_{allocator_};
  std::pmr::vector<int64_t> step_sizes_{allocator_};
  std::mutex mutex_;
  int64_t failed_task_ = kNoTask;
  Failure failure_;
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
    Launch launch(plan, sizes, code_, threads_);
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
    return sizes[step.scratch_bytes] * ThreadsFor(step, sizes, threads_);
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
