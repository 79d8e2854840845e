#pragma once

#include <tenfuse/cuda.h>

#include <memory>
#include <span>

#include "runtime/signature.h"
#include "support/routine.h"

namespace tenfuse::runtime {

// An axis of a row-major tensor, from a routine's first three sizes.
struct Axis {
  explicit Axis(std::span<const int64_t> sizes)
      : outer(sizes[0]), length(sizes[1]), inner(sizes[2]) {}

  int64_t lines() const { return outer * inner; }
  // The first element of a line, in a tensor that has `size` elements along the axis.
  int64_t Start(int64_t line, int64_t size) const {
    return inner == 1 ? line * size : line / inner * size * inner + line % inner;
  }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

// One run of a flow on a CPU or a GPU: the memory and the hand-written kernels of that processor.
class Visit {
 public:
  virtual ~Visit() = default;

  virtual Tensor Empty(DType dtype, Tensor::Dims shape) = 0;
  // The tensor where kernels can read it, and row-major.
  virtual Tensor Import(const Tensor& tensor) = 0;
  // For one that is so: its elements on the host, once they are computed.
  virtual Tensor Export(const Tensor& tensor) = 0;
  // From such a tensor, to any.
  virtual void Copy(const Tensor& to, const Tensor& from) = 0;
  // kNonzero makes its own result. Others fill theirs, apart from those that have no data.
  virtual void Run(Routine routine, std::span<const Tensor> operands,
                   std::span<const int64_t> sizes, std::span<Tensor> results) = 0;

  // Until all that it was given has run.
  virtual void Wait() {}

  // Counts what a kernel takes while it runs.
  Tensor Scratch(int64_t bytes) {
    scratch_bytes += bytes;
    return Empty(DType::kUInt8, {bytes});
  }
  int64_t scratch_bytes = 0;
};

class Machine {
 public:
  virtual ~Machine() = default;
  virtual std::unique_ptr<Visit> Begin(const Signature& signature, std::span<const Tensor> inputs,
                                       std::span<const Tensor> outputs, Stream stream) const = 0;
};

[[noreturn]] void RefuseIndefinite(int64_t matrix);

}  // namespace tenfuse::runtime
