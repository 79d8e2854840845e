#pragma once

#include <numeric>

#include "hlir/operator.h"

namespace tenfuse::hlir {

using Element = std::function<Expr(const Indices&)>;

inline Element Widened(const Value& x) {
  return [=](const Indices& i) { return Widen(x(i)); };
}

// A shape parted into rows and the axes along a row. A 0-D tensor is one row of one element.
class Rows {
 public:
  Rows(const OpContext& op, const Indices& shape, std::span<const size_t> axes)
      : op_(op), shape_(shape) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      (std::ranges::contains(axes, axis) ? along_ : kept_).push_back(axis);
    }
  }

  static Rows From(const OpContext& op, const Indices& shape, size_t first_axis) {
    std::vector<size_t> axes(shape.size() - first_axis);
    std::iota(axes.begin(), axes.end(), first_axis);
    return {op, shape, axes};
  }

  Indices RowOf(const Indices& indices) const { return Pick(indices, kept_); }
  Indices Along(const Indices& indices) const { return Pick(indices, along_); }
  Index Length() const { return ir::Product(Along(shape_)); }

  Value Reduce(Op combine, const Element& element) const {
    return op_.Reduce(combine, RowOf(shape_), Along(shape_), [&](const Indices& i) {
      Indices indices(shape_.size());
      for (size_t k = 0; k < i.size(); ++k) {
        indices[k < kept_.size() ? kept_[k] : along_[k - kept_.size()]] = i[k];
      }
      return element(indices);
    });
  }

  Value Mean(const Element& element) const {
    const Value sum = Reduce(Op::kAdd, element);
    return Map(sum,
               [&](Expr total) { return total / Cast(Expr(op_.context(), Length()), sum.dtype); });
  }

  Value Map(const Value& per_row, const std::function<Expr(Expr)>& function) const {
    return op_.Compute(per_row.shape, [&](const Indices& i) { return function(per_row(i)); });
  }

  // The operator's result, from one value for each row.
  Value Finish(const Value& per_row, DType dtype, bool keep_axes) const {
    Indices shape = keep_axes ? shape_ : per_row.shape;
    if (keep_axes) {
      for (const size_t axis : along_) shape[axis] = 1;
    }
    return op_.Compute(
        shape, [&](const Indices& i) { return Cast(per_row(keep_axes ? RowOf(i) : i), dtype); });
  }

 private:
  static Indices Pick(const Indices& from, const std::vector<size_t>& axes) {
    Indices picked;
    for (const size_t axis : axes) picked.push_back(from[axis]);
    return picked;
  }

  const OpContext& op_;
  Indices shape_;
  std::vector<size_t> kept_;
  std::vector<size_t> along_;
};

// An empty list means all axes.
inline Rows ListedAxes(const OpContext& op, const Value& x) {
  const std::vector<size_t> axes = op.Axes("axes", std::max<size_t>(x.rank(), 1));
  return axes.empty() ? Rows::From(op, x.shape, 0) : Rows(op, x.shape, axes);
}

// x scaled down so that its L2 norm is at most the attribute "max_norm".
Value ClipByNorm(const OpContext& op, const Value& x);

}  // namespace tenfuse::hlir
