#pragma once

#include <tenfuse/dtype.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

namespace tenfuse::ir {

class Context;
struct Buffer;

enum class Op : uint8_t {
  // The size and index algebra: int64 that never wraps. See index.h.
  kSymbol,     // A size that is known only at launch.
  kVar,        // A loop variable, 0 <= var < operand.
  kSum,        // value + the sum of coefficient * operand.
  kProduct,    // Of atoms.
  kQuotient,   // Rounded down.
  kRemainder,  // Never negative.
  kLeast,
  kGreatest,
  kBroadcast,   // The size to which two sizes broadcast.
  kStep,        // 0 if the operand is 1, else 1: the stride along an axis that may be broadcast.
  kPowerOfTwo,  // The least one that is not below the operand, which is a size.

  kConst,
  kLoad,    // (guard, indices...). Under a false guard: no access, and any value.
  kReduce,  // (var, body), combined by Op(value). Only in a traced body.
  kCheck,   // (result, ok, shown, bound). Unless ok, the run fails with message number `value`.
  kAfter,   // (check, result). Keeps a check that the result no longer depends on.
  kNonNegative,  // A condition on an index.
  kShuffle,  // (value, source). The value in another lane of a vector, or of a team within a warp.

  kCast,
  kBitcast,
  kSelect,
  kFma,  // Fused where the target has the instruction.

  kNeg,
  kAbs,
  kNot,
  kSqrt,
  kFloor,
  kCeil,
  kTrunc,
  kRound,
  kExp,
  kExpOfNonPositive,  // Cheaper, as it cannot overflow.
  kLog,
  kTanh,
  kErf,
  kSin,
  kCos,

  kAdd,
  kSub,
  kMul,
  kDiv,  // Integers truncate and never trap: a zero divisor counts as 1.
  kRem,  // Has the dividend's sign.
  kPow,
  kLogAddExp,  // Only a scan's operation: see ir::Combine.
  kMax,        // IEEE 754's maximum: NaN wins, and +0 is above -0.
  kMin,
  kLarger,   // a > b ? a : b, which is one instruction.
  kSmaller,  // a < b ? a : b.
  kAnd,
  kOr,
  kXor,
  kShiftLeft,   // A count outside the width shifts every bit out.
  kShiftRight,  // Arithmetic for signed types.
  kEqual,
  kLess,
  kLessEqual,
};

constexpr bool IsAlgebra(Op op) { return op < Op::kConst; }
constexpr bool IsComparison(Op op) { return op >= Op::kEqual; }

// Inclusive bounds. The ends of int64 stand for "unbounded".
struct Interval {
  int64_t min = std::numeric_limits<int64_t>::min();
  int64_t max = std::numeric_limits<int64_t>::max();
};

// One immutable, interned node: equal expressions of a context are the same pointer.
struct Node {
  Op op = Op::kConst;
  DType dtype = DType::kInt64;
  int64_t value = 0;
  const Buffer* buffer = nullptr;
  std::vector<const Node*> operands;
  std::vector<int64_t> coefficients;

  // Derived when the node is interned.
  Context* context = nullptr;
  int serial = 0;  // Above that of each operand. Gives every ordering that must be repeatable.
  Interval range;
  int64_t factor = 1;  // Of an index: it divides every value.
  int depth = 1;
  int spread = 1;         // Its nodes if none were shared, up to a million.
  std::vector<int> uses;  // Sorted ids of the free variables, and ~id of the buffers read.

  bool Uses(int id) const { return std::binary_search(uses.begin(), uses.end(), id); }
};

}  // namespace tenfuse::ir
