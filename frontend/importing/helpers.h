#pragma once

#include "frontend/importing/value.h"
#include "support/check.h"

// Steps that several translations share. An axis may be negative, and each checks it.
namespace tenfuse::importing {

template <typename T>
std::vector<T> Joined(std::vector<T> first, const std::vector<T>& more) {
  first.append_range(more);
  return first;
}

// Positions [begin, end) of a list, as far as it has them.
template <typename T>
std::vector<T> Part(const std::vector<T>& list, int64_t begin, int64_t end = kMaxSize) {
  end = std::min<int64_t>(end, std::ssize(list));
  return {list.begin() + std::min(begin, end), list.begin() + end};
}

template <typename T>
std::vector<T> With(std::vector<T> list, int64_t position, const std::type_identity_t<T>& entry) {
  list[position] = entry;
  return list;
}

Integers Range(int64_t begin, int64_t end);
Size Product(const Shape& sizes);
Size CeilDiv(const Size& a, const Size& b);

int64_t Rank(const Variable& x);
// Counted from the front.
int64_t Axis(int64_t axis, int64_t rank);
Size Dim(const Variable& x, int64_t axis);

// A 0 in the shape is a size like any other.
Variable Reshaped(const Variable& x, const Shape& shape);
Variable Scalar(const Variable& x);
Variable Sliced(const Variable& x, int64_t axis, const Size& start, const Size& end);
// Unlike a slice it is never clamped: it has this length, or the call fails.
Variable Section(const Variable& x, int64_t axis, const Size& start, const Size& length);
// x, after a check that the axis has this size, which it is then known by.
Variable WithSize(const Variable& x, int64_t axis, const Size& size);
// With zeros, or cropped by negative amounts. The lists cover the last axes.
Variable Padded(const Variable& x, const Shape& before, const Shape& after,
                const std::string& mode = "constant", double value = 0);
Variable MovedAxis(const Variable& x, int64_t from, int64_t to);
// A vector, shaped to broadcast along this axis of a tensor of this rank.
Variable Along(const Variable& vector, int64_t axis, int64_t rank);
Variable Iota(NetBuilder& b, const Size& count, DType dtype = DType::kInt64);
// Inside a Compute: the element at these indices.
Variable At(const Variable& x, const Variables& indices);
// Where one symbolic size is provably the larger, broadcasts the others to it.
Variables Aligned(Variables operands);

Variable As(const Variable& x, DType dtype);
// float32 for the 16-bit floats.
DType Wide(DType dtype);
// Keeps the axes. Terms of 1 are counted apart, so that they do not swallow the small ones.
Variable LogOfSum(const Variable& terms, const Integers& axes);
Variable LogSoftmax(const Variable& x, int64_t axis);
// The value below all others of a dtype, or above them.
Variable Extreme(NetBuilder& b, DType dtype, bool lowest);

}  // namespace tenfuse::importing
