#include "runtime/plan.h"

#include <xmmintrin.h>

#include <array>
#include <memory_resource>
#include <mutex>

#include "runtime/memory.h"
#include "runtime/thread_pool.h"
#include "support/arithmetic.h"
#include "support/text.h"

namespace tenfuse::runtime {
namespace {

// A thread is worth waking for this much work.
constexpr int64_t kCyclesPerThread = 3000;

// Another library may have left the thread flushing subnormals, or rounding another way.
class IeeeArithmetic {
 public:
  IeeeArithmetic() {
    if (Differs()) _mm_setcsr(kDefault);
  }
  ~IeeeArithmetic() {
    if (Differs()) _mm_setcsr(saved_);
  }
  IeeeArithmetic(const IeeeArithmetic&) = delete;
  IeeeArithmetic& operator=(const IeeeArithmetic&) = delete;

 private:
  static constexpr unsigned kDefault = 0x1f80;
  static constexpr unsigned kStatusFlags = 0x3f;
  bool Differs() const { return (saved_ & ~kStatusFlags) != kDefault; }
  unsigned saved_ = _mm_getcsr();
};

const Plan::Variant& Choose(const Plan::Kernel& kernel, const Sizes& sizes) {
  return *std::find_if(kernel.begin(), kernel.end() - 1,
                       [&](const Plan::Variant& variant) { return sizes[variant.margin] >= 0; });
}

int ThreadsFor(const Plan& plan, const Plan::Step& step, const Sizes& sizes) {
  const int64_t useful = std::min(sizes[step.cycles] / kCyclesPerThread, sizes[step.tasks]);
  return static_cast<int>(std::clamp<int64_t>(useful, 1, plan.threads));
}

class Launch {
 public:
  Launch(const Plan& plan, const Sizes& sizes) : plan_(plan), sizes_(sizes) {}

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
    for (const auto& constant : plan_.constants)
      buffers_.push_back(const_cast<void*>(constant.get()));
    const Allocation arena =
        plan_.temporary_offsets.empty() ? Allocation() : Allocate(sizes_[plan_.arena_bytes]);
    for (const Slot offset : plan_.temporary_offsets)
      buffers_.push_back(arena.get() + sizes_[offset]);
    for (const Plan::Kernel& kernel : plan_.kernels) {
      for (const Plan::Step& step : Choose(kernel, sizes_).steps) Run(step);
    }
  }

 private:
  void Run(const Plan::Step& step) {
    if (sizes_[step.tasks] <= 0) return;
    step_buffers_.resize(step.buffers.size());
    step_sizes_.resize(step.sizes.size());
    for (size_t i = 0; i < step.buffers.size(); ++i) step_buffers_[i] = buffers_[step.buffers[i]];
    for (size_t i = 0; i < step.sizes.size(); ++i) step_sizes_[i] = sizes_[step.sizes[i]];
    const int threads = ThreadsFor(plan_, step, sizes_);
    const int64_t stride = sizes_[step.scratch_bytes];
    const Allocation scratch =
        stride == 0 ? Allocation() : Allocate(CheckedMultiply(stride, threads));

    // By value: each cache line that a worker has to fetch from this thread delays its start.
    ParallelFor(
        sizes_[step.tasks], threads,
        [this, function = step.function, buffers = step_buffers_.data(), sizes = step_sizes_.data(),
         base = scratch.get(), stride](int thread, int64_t begin, int64_t end) {
          const IeeeArithmetic ieee;
          Failure failure;
          if (!function(buffers, sizes, begin, end, base + thread * stride, &failure)) {
            Report(begin, failure);
          }
        });
    if (failed_task_ == kNoTask) return;
    throw Error(
        FillBlanks(plan_.failure_messages[failure_.message],
                   std::array{std::to_string(failure_.shown), std::to_string(failure_.bound)}));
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

void CheckOutputs(const Signature& signature, const Sizes& sizes, std::span<const Tensor> outputs) {
  if (outputs.size() != signature.outputs.size()) {
    Fail("out must hold {} buffers, got {}", signature.outputs.size(), outputs.size());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = outputs[i];
    const DType dtype = signature.outputs[i].dtype;
    const Tensor::Dims shape = signature.OutputShape(i, sizes);
    if (output.dtype() != dtype || output.shape() != shape) {
      Fail("out[{}] must have dtype {} and shape {}, got {} and {}", i, Name(dtype),
           ListText(shape), Name(output.dtype()), ListText(output.shape()));
    }
    if (!output.IsWritable()) Fail("out[{}] is read-only", i);
    if (!output.data() && (output.size() > 0 || shape.empty())) Fail("out[{}] has no data", i);
    // Strided views may interleave, as the columns of one array do.
    for (size_t k = 0; k < i; ++k) {
      if (output.IsContiguous() && outputs[k].IsContiguous() && output.Overlaps(outputs[k])) {
        Fail("out[{}] and out[{}] share memory", k, i);
      }
    }
  }
}

}  // namespace

std::vector<Tensor> Plan::Run(std::span<const Tensor> inputs) const {
  const Sizes sizes = signature.Bind(inputs);
  std::vector<Tensor> outputs;
  outputs.reserve(signature.outputs.size());
  for (size_t i = 0; i < signature.outputs.size(); ++i) {
    outputs.push_back(Tensor::Empty(signature.outputs[i].dtype, signature.OutputShape(i, sizes)));
  }
  Launch(*this, sizes).Run(inputs, outputs);
  return outputs;
}

void Plan::Run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const Sizes sizes = signature.Bind(inputs);
  CheckOutputs(signature, sizes, outputs);
  const auto is_direct = [&](const Tensor& output) {
    return output.IsContiguous() && std::ranges::none_of(inputs, [&](const Tensor& input) {
             return output.Overlaps(input);
           });
  };
  if (std::ranges::all_of(outputs, is_direct)) return Launch(*this, sizes).Run(inputs, outputs);
  std::vector<Tensor> staged;
  for (const Tensor& output : outputs) {
    staged.push_back(is_direct(output) ? output : Tensor::Empty(output.dtype(), output.shape()));
  }
  Launch(*this, sizes).Run(inputs, staged);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (staged[i].data() != outputs[i].data()) outputs[i].CopyFrom(staged[i]);
  }
}

int64_t Plan::TemporaryBytes(std::span<const Tensor> inputs) const {
  const Sizes sizes = signature.Bind(inputs);
  int64_t scratch = 0;
  for (const Kernel& kernel : kernels) {
    for (const Step& step : Choose(kernel, sizes).steps) {
      scratch = std::max(scratch, sizes[step.scratch_bytes] * ThreadsFor(*this, step, sizes));
    }
  }
  return sizes[arena_bytes] + scratch;
}

}  // namespace tenfuse::runtime
