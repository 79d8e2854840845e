#include "hlir/operator.h"
#include "ir/prover.h"
#include "support/check.h"

namespace tenfuse::hlir {
namespace {

// A negative position counts from the end.
Index FromStart(Index position, Index size) { return position + size * Clamp(-position, 0, 1); }

// A slice's bound before clamping. One beyond every size becomes `before` or `after`.
Index Bound(Index given, Index size, Index before, Index after) {
  if (given.IsConstant() && given.constant() > kMaxSize) return after;
  if (given.IsConstant() && given.constant() < -kMaxSize) return before;
  // size - 1 is negative only on an empty axis, where wrapping changes nothing.
  return ir::ProvesAtMost(size - 1, given) ? given : FromStart(given, size);
}

Values Slice(const OpContext& op) {
  const Value x = op.Operand(0);
  const auto& starts = op.Get<Indices>("starts");
  const auto& ends = op.Get<Indices>("ends");
  Indices strides = op.Get<Indices>("strides");
  if (strides.empty()) strides.assign(starts.size(), 1);
  std::vector<size_t> axes = op.Axes("axes", x.rank());
  if (axes.empty()) {
    for (size_t i = 0; i < starts.size(); ++i) axes.push_back(op.Axis(int64_t(i), x.rank()));
  }
  op.Require(
      starts.size() == axes.size() && ends.size() == axes.size() && strides.size() == axes.size(),
      "needs one start, end and stride for each of {} axes, got {}, {} and {}", axes.size(), starts,
      ends, strides);

  Indices lengths = x.shape;
  Indices firsts(x.rank(), 0);
  Indices steps(x.rank(), 1);
  for (size_t k = 0; k < axes.size(); ++k) {
    const Index size = x.shape[axes[k]];
    const int64_t stride = std::clamp(strides[k].constant(), -kMaxSize, kMaxSize);
    op.Require(stride != 0, "strides cannot be 0, got {}", strides);
    const Index before = stride > 0 ? 0 : -1;
    const Index start = Bound(starts[k], size, before, size + before);
    const Index end = Bound(ends[k], size, before, size + before);
    // Each bound is clamped on one side only. The length covers the other, and stays readable.
    const Index first = stride > 0 ? Max(start, 0) : Min(start, size - 1);
    const Index span = stride > 0 ? Min(end, size) - first : first - Max(end, -1);
    lengths[axes[k]] = Max(CeilDiv(span, std::abs(stride)), 0);
    firsts[axes[k]] = first;
    steps[axes[k]] = stride;
  }

  const std::vector<size_t> dropped = op.Axes("decrease_axis", x.rank());
  Indices shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(dropped, axis) == 0) {
      shape.push_back(lengths[axis]);
    } else {
      op.RequireEqual(lengths[axis], 1, "can drop axis {} only at size 1, got shape {}", axis,
                      lengths);
    }
  }
  return {op.Compute(shape, [&](const Indices& i) {
    Indices from = firsts;
    for (size_t axis = 0, next = 0; axis < x.rank(); ++axis) {
      if (std::ranges::count(dropped, axis) == 0) from[axis] = from[axis] + i[next++] * steps[axis];
    }
    return x(from);
  })};
}

// x at `indices`, with the one on `axis` taken from an index tensor's element and checked.
Expr ReadAt(const OpContext& op, const Value& x, Indices indices, size_t axis, Expr element) {
  if (element.dtype() == DType::kUInt64) {
    element = ir::Binary(Op::kMin, element, Like(element, std::numeric_limits<int64_t>::max()));
  }
  const Expr given = Cast(element, DType::kInt64);
  const Expr size(op.context(), x.shape[axis]);
  const Expr position =
      IsSignedInteger(element.dtype()) ? Select(given < 0, given + size, given) : given;
  const Expr inside = Cast(position, DType::kUInt64) < Cast(size, DType::kUInt64);
  const std::string text =
      fmt::format("index {} is out of range for axis {} of size {}", kBlank, axis, kBlank);
  const Expr checked = op.Checked(position, inside, text, given, x.shape[axis]);
  indices[axis] = checked.AsIndex();
  return After(checked, x(indices));
}

Value IndexOperand(const OpContext& op) {
  Value index = op.Operand(1);
  op.Require(IsInteger(index.dtype), "the index needs an integer dtype, got {}", index.dtype);
  return index;
}

Values Gather(const OpContext& op) {
  const Value x = op.Operand(0);
  const Value index = IndexOperand(op);
  const auto axis = static_cast<std::ptrdiff_t>(op.Axis(op.Get<Index>("axis"), x.rank()));
  const Index size = x.shape[axis];
  Indices shape = x.shape;
  shape.insert(shape.erase(shape.begin() + axis), index.shape.begin(), index.shape.end());

  // A plain number or a size is settled before any kernel runs.
  const bool known = !index.buffer && !index.traced && index.dtype == DType::kInt64;
  const Index position = known ? index.uniform.AsIndex() : 0;
  if (known) {
    const std::string_view text = "index {} is out of range for axis {} of size {}";
    op.Require(position.constant() >= -kMaxSize && position.constant() <= kMaxSize, text, position,
               axis, size);
    op.RequireAtMost(-size, position, text, position, axis, size);
    op.RequireAtMost(position, size - 1, text, position, axis, size);
  }
  return {op.Compute(shape, [&](Indices i) {
    const auto begin = i.begin() + axis;
    const auto end = begin + static_cast<std::ptrdiff_t>(index.rank());
    const Expr element = index(Indices(begin, end));
    i.insert(i.erase(begin, end), FromStart(position, size));
    return known ? x(i) : ReadAt(op, x, i, axis, element);
  })};
}

Values TakeAlongAxis(const OpContext& op) {
  const Value x = op.Operand(0);
  const Value index = IndexOperand(op);
  op.Require(x.rank() == index.rank(), "needs equal ranks, got shapes {} and {}", x.shape,
             index.shape);
  const size_t axis = op.Axis(op.Get<Index>("axis"), x.rank());
  Indices others = x.shape;
  others[axis] = 1;
  const Indices shape = BroadcastShapes(op, others, index.shape);
  return {op.Compute(shape, [&](const Indices& i) {
    const Expr element = index(BroadcastIndices(index.shape, shape, i));
    return ReadAt(op, x, BroadcastIndices(others, shape, i), axis, element);
  })};
}

}  // namespace

void AddIndexingOperators(Registry& registry) {
  registry["slice"] = Slice;
  registry["gather"] = Gather;
  registry["take_along_axis"] = TakeAlongAxis;
}

}  // namespace tenfuse::hlir
