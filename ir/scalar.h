#pragma once

#include <span>

#include "ir/node.h"

// What each operation means on single values. Constant folding and the interpreter both use this.
namespace tenfuse::ir {

// A value of any dtype: an integer extended to 64 bits, or a float's own bits.
using Bits = int64_t;

Bits Wrap(DType dtype, uint64_t value);
// Rounds to nearest even for a float dtype; truncates and saturates for an integer one.
Bits FromReal(DType dtype, long double value);
long double ToReal(DType dtype, Bits bits);

Bits ReadScalar(DType dtype, const void* data, int64_t offset);
void WriteScalar(DType dtype, void* data, int64_t offset, Bits bits);

// For the operations from kCast on. `from` is the dtype of the first operand.
Bits Evaluate(Op op, DType dtype, DType from, std::span<const Bits> operands);

// The value that leaves another unchanged under a reduction's operation.
Bits IdentityOf(Op combine, DType dtype);

}  // namespace tenfuse::ir
