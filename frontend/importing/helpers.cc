#include "frontend/importing/helpers.h"

#include <cmath>
#include <numeric>

namespace tenfuse::importing {

Integers Range(int64_t begin, int64_t end) {
  Integers range(std::max<int64_t>(end - begin, 0));
  std::iota(range.begin(), range.end(), begin);
  return range;
}

Size Product(const Shape& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Size(1), std::multiplies());
}

Size CeilDiv(const Size& a, const Size& b) { return (a + b - 1) / b; }

int64_t Rank(const Variable& x) { return std::ssize(x.shape()); }

int64_t Axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) Fail("axis {} is outside [{}, {})", axis, -rank, rank);
  return axis < 0 ? axis + rank : axis;
}

Size Dim(const Variable& x, int64_t axis) { return x.shape()[Axis(axis, Rank(x))]; }

Variable Reshaped(const Variable& x, const Shape& shape) {
  NetBuilder b = x.builder();
  if (x.shape() == shape) return x;
  if (!std::ranges::contains(shape, Size(0))) return b.Reshape(x, shape);
  // The builder would take a 0 for a size to copy. The sum keeps the check that x is empty.
  return b.BroadcastTo(b.ReduceSum(WithSize(b.Flatten(x), 0, 0)), shape);
}

Variable Scalar(const Variable& x) { return Reshaped(x, {}); }

Variable Sliced(const Variable& x, int64_t axis, const Size& start, const Size& end) {
  return x.builder().Slice(x, {axis}, {start}, {end});
}

Variable Section(const Variable& x, int64_t axis, const Size& start, const Size& length) {
  const Size rest = Dim(x, axis) - start - length;
  if (start == -1 || length == -1 || rest == -1)
    Fail("{} elements from {} on do not fit axis {}", length.ToString(), start.ToString(), axis);
  return start == 0 && rest == 0 ? x : x.builder().Split(x, {start, length, rest}, axis)[1];
}

Variable WithSize(const Variable& x, int64_t axis, const Size& size) {
  if (size == -1) Fail("a size cannot be -1");
  return Dim(x, axis) == size ? x : x.builder().Split(x, {size, 0}, axis)[0];
}

Variable Padded(const Variable& x, const Shape& before, const Shape& after, const std::string& mode,
                double value) {
  const int64_t first = Rank(x) - std::ssize(before);
  const auto cropped = [&](Variable y) {
    for (int64_t k = 0; k < std::ssize(before); ++k) {
      const Size front = Max(-before[k], 0);
      y = Section(y, first + k, front, Dim(y, first + k) - front - Max(-after[k], 0));
    }
    return y;
  };
  Shape pads(2 * first, 0);
  for (size_t k = 0; k < before.size(); ++k)
    pads.insert(pads.end(), {Max(before[k], 0), Max(after[k], 0)});
  if (pads == Shape(pads.size(), 0)) return cropped(x);
  // A crop may reach into a constant border. The other borders repeat what the crop has left.
  if (mode == "constant") return cropped(x.builder().Pad(x, pads, mode, value));
  return x.builder().Pad(cropped(x), pads, mode);
}

Variable MovedAxis(const Variable& x, int64_t from, int64_t to) {
  from = Axis(from, Rank(x));
  to = Axis(to, Rank(x));
  Integers order = Range(0, Rank(x));
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return from == to ? x : x.builder().Transpose(x, order);
}

Variable Along(const Variable& vector, int64_t axis, int64_t rank) {
  return Reshaped(vector, With(Shape(rank - Axis(axis, rank), 1), 0, Product(vector.shape())));
}

Variable Iota(NetBuilder& b, const Size& count, DType dtype) {
  return b.Arange(0, count, 1, dtype);
}

Variable At(const Variable& x, const Variables& indices) {
  return x.builder().Element(x, {indices.begin(), indices.end()});
}

// A table of positions is sliced to min(length, 512) and then meets `length`. Left to the builder,
// every later shape would hold the broadcast of the two.
Variables Aligned(Variables operands) {
  for (Variable& x : operands) {
    Shape shape = x.shape();
    for (const Variable& other : operands) {
      const Shape facing = other.shape();
      for (size_t i = 1; i <= std::min(shape.size(), facing.size()); ++i) {
        Size& size = shape[shape.size() - i];
        const Size& rival = facing[facing.size() - i];
        if (!size.IsConstant() && !rival.IsConstant() && Max(size, rival) == rival) size = rival;
      }
    }
    if (shape != x.shape()) x = x.builder().BroadcastTo(x, shape);
  }
  return operands;
}

Variable As(const Variable& x, DType dtype) {
  return x.dtype() == dtype ? x : x.builder().Cast(x, dtype);
}

DType Wide(DType dtype) { return IsHalf(dtype) ? Float(32) : dtype; }

Variable LogOfSum(const Variable& terms, const Integers& axes) {
  NetBuilder b = terms.builder();
  if (axes.empty()) return b.Log(terms);
  const Variable is_one = b.Equal(terms, 1);
  const Variable ones = b.ReduceSum(As(is_one, terms.dtype()), axes, true);
  const Variable rest = b.ReduceSum(b.Select(is_one, 0, terms), axes, true);
  return b.Select(ones > 0, b.Log1p(ones - 1 + rest), b.Log(rest));
}

// The builder's own gives 0 for a probability within a rounding error of 1.
Variable LogSoftmax(const Variable& x, int64_t axis) {
  NetBuilder b = x.builder();
  if (Dim(x, axis) == 0) return x;
  const Variable shifted = x - b.ReduceMax(x, {axis}, true);
  return shifted - LogOfSum(b.Exp(shifted), {axis});
}

Variable Extreme(NetBuilder& b, DType dtype, bool lowest) {
  if (dtype == Bool()) return b.FillConstant({}, !lowest);
  return b.FillConstant({}, lowest ? -HUGE_VAL : HUGE_VAL, "", dtype);  // Integers saturate.
}

}  // namespace tenfuse::importing
