#pragma once

#include <cstdint>

namespace tenfuse {

// What a program does between its generated kernels. Each takes values and sizes, and gives values.
// An axis is given as three sizes: the elements before it, its length, and the elements after it.
// Exports hold these numbers.
enum class Routine : uint8_t {
  // Hand-written kernels.
  kSort,      // (x; axis, descending, k) -> the first k values, their indices, and all ranks.
  kSelect,    // (x; axis, k) -> the value of rank k from 0, and the first index that holds it.
  kScatter,   // (x, updates, positions; axis, count, adds) -> x, updated in order.
              // An x of one element stands for a tensor full of it.
  kCholesky,  // (x; batch, m) -> the upper factor, from the upper triangle.
  kSolve,     // (lower triangle, right sides; batch, m, columns) -> the solutions.
  kNonzero,   // (truth values) -> the offsets of the true ones.

  // Tensor arrays. Positions are the call's sizes if it has any, and otherwise its last values.
  kNewArray,     // (elements...) -> array.
  kWriteArray,   // (array, element; position) -> array.
  kReadArray,    // (array; position) -> element.
  kPickElement,  // The same, where a negative position counts from the end.
  kSliceArray,   // (array; start, end) -> array.
  kJoinArray,    // (array; axis, stacks) -> one tensor, and each element's size on the axis.

  kDraw,  // Gives its symbols random values.

  // Control flow.
  kMove,        // (values...) -> the same values.
  kJumpUnless,  // (predicate).
  kJump,
  kLabel,
};

constexpr bool IsKernel(Routine routine) { return routine <= Routine::kNonzero; }
// Whether it counts as one of a program's kernels.
constexpr bool MovesData(Routine routine) {
  return IsKernel(routine) || routine == Routine::kJoinArray;
}
constexpr bool IsJump(Routine routine) {
  return routine == Routine::kJumpUnless || routine == Routine::kJump;
}

// kDraw's values lie below 2^kDrawnBits.
inline constexpr int kDrawnBits = 24;

}  // namespace tenfuse
