#include "hlir/ops/shapes.h"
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

// For each axis.
struct Slicing {
  Indices lengths;
  Indices firsts;
  Indices steps;
};

Slicing SlicingOf(const OpContext& op, const Value& x) {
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

  return {lengths, firsts, steps};
}

Values Slice(const OpContext& op) {
  const Value x = op.Operand(0);
  const Slicing slicing = SlicingOf(op, x);
  const Indices& lengths = slicing.lengths;
  const std::vector<size_t> dropped = op.Axes("decrease_axis", x.rank());
  Indices shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (!std::ranges::contains(dropped, axis)) {
      shape.push_back(lengths[axis]);
    } else {
      op.RequireEqual(lengths[axis], 1, "can drop axis {} only at size 1, got shape {}", axis,
                      lengths);
    }
  }
  return {op.Compute(shape, [&](const Indices& i) {
    Indices from = slicing.firsts;
    for (size_t axis = 0, next = 0; axis < x.rank(); ++axis) {
      if (!std::ranges::contains(dropped, axis))
        from[axis] = from[axis] + i[next++] * slicing.steps[axis];
    }
    return x(from);
  })};
}

Values SliceAssign(const OpContext& op) {
  const Values operands = op.OperandsAlike();
  const Value& x = operands[0];
  const Value& assign = operands[1];
  const Slicing slicing = SlicingOf(op, x);
  RequireSameShape(op, {.shape = slicing.lengths}, assign);
  return {op.Compute(x.shape, [&](const Indices& i) {
    Expr inside = True(op.context());
    Indices from;
    for (size_t axis = 0; axis < x.rank(); ++axis) {
      const int64_t step = slicing.steps[axis].constant();
      const Index distance = (i[axis] - slicing.firsts[axis]) * (step > 0 ? 1 : -1);
      inside = inside & IsWithin(op, distance, slicing.lengths[axis] * std::abs(step)) &
               IsLess(op.context(), distance % std::abs(step), 1);
      from.push_back(distance / std::abs(step));
    }
    return Select(inside, Guarded(assign(from), inside), x(i));
  })};
}

// x at `indices`, with the one on `axis` taken from an index tensor's element and checked.
Expr ReadAt(const OpContext& op, const Value& x, const Indices& indices, size_t axis,
            Expr element) {
  const Expr checked = CheckedPosition(op, element, axis, x.shape[axis]);
  return After(checked, x(With(indices, axis, checked.AsIndex())));
}

Values Gather(const OpContext& op) {
  const Value x = op.Operand(0);
  const Value index = IndexTensor(op, 1);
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
  const Value index = IndexTensor(op, 1);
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

Values GatherNd(const OpContext& op) {
  const Value x = op.Operand(0);
  const Value index = IndexTensor(op, 1);
  const int64_t depth =
      index.rank() > 0 && index.shape.back().IsConstant() ? index.shape.back().constant() : -1;
  op.Require(depth >= 0 && depth <= std::ssize(x.shape),
             "the index's last size must be a constant of at most {}, got shape {}", x.rank(),
             index.shape);
  Indices shape = Without(index.shape, index.rank() - 1);
  const auto lead = std::ssize(shape);
  shape.insert(shape.end(), x.shape.begin() + depth, x.shape.end());
  return {op.Compute(shape, [&](const Indices& i) {
    std::vector<Expr> checks;
    Indices from;
    for (int64_t axis = 0; axis < depth; ++axis) {
      checks.push_back(CheckedPosition(
          op, index(Inserted({i.begin(), i.begin() + lead}, lead, axis)), axis, x.shape[axis]));
      from.push_back(checks.back().AsIndex());
    }
    from.insert(from.end(), i.begin() + lead, i.end());
    Expr element = x(from);
    for (const Expr check : checks) element = After(check, element);
    return element;
  })};
}

Values LookupTable(const OpContext& op) {
  const Value table = op.Operand(0);
  const Value ids = IndexTensor(op, 1);
  const std::string_view text =
      "needs a table of shape [V, D] and ids of shape [..., 1], got {} and {}";
  op.Require(table.rank() == 2 && ids.rank() > 0, text, table.shape, ids.shape);
  op.RequireEqual(ids.shape.back(), 1, text, table.shape, ids.shape);
  const Expr padding(op.context(), op.Get<Index>("padding_idx"));
  const size_t last = ids.rank() - 1;
  return {op.Compute(With(ids.shape, last, table.shape[1]), [&](const Indices& i) {
    const Expr id = ids(With(i, last, 0));
    const Expr real = padding.IsConstant(-1) ? True(op.context()) : ~Equal(AsInt64(id), padding);
    return Select(real, Guarded(ReadAt(op, table, {0, i[last]}, 0, id), real),
                  FromBits(op.context(), table.dtype, 0));
  })};
}

Values OneHot(const OpContext& op) {
  const Value indices = IndexTensor(op, 0);
  const size_t axis = op.Axis(op.Get<Index>("axis"), indices.rank() + 1);
  const Index depth = op.Get<Index>("depth");
  op.RequireAtMost(1, depth, "depth must be at least 1, got {}", depth);
  const Expr on = Cast(OnlyElement(op, op.Operand(1), "on_value"), op.Get<DType>("dtype"));
  const Expr off = Cast(OnlyElement(op, op.Operand(2), "off_value"), on.dtype());
  return {op.Compute(Inserted(indices.shape, axis, depth), [&](const Indices& i) {
    return Select(Equal(AsInt64(indices(Without(i, axis))), Expr(op.context(), i[axis])), on, off);
  })};
}

Values Nonzero(const OpContext& op) {
  const Value x = op.Operand(0);
  const Value offsets = OffsetsOfTrue(op, Converted(op, x, Bool()));
  return {op.Compute({offsets.shape[0], std::ssize(x.shape)}, [&](const Indices& i) {
    const Indices point = PointAt(offsets({i[0]}), x.shape);
    Expr coordinate(op.context(), 0);
    for (int64_t axis = std::ssize(point); axis-- > 0;)
      coordinate =
          Select(IsLess(op.context(), i[1], axis + 1), Expr(op.context(), point[axis]), coordinate);
    return coordinate;
  })};
}

Values MaskedSelect(const OpContext& op) {
  const Value x = op.Operand(0);
  const Value mask = op.Operand(1);
  op.Require(mask.dtype == Bool(), "the mask must be bool, got {}", mask.dtype);
  const Indices shape = BroadcastShapes(op, x.shape, mask.shape);
  const Value offsets =
      OffsetsOfTrue(op, mask.shape == shape ? mask : op.Compute(shape, [&](const Indices& i) {
        return mask(BroadcastIndices(mask.shape, shape, i));
      }));
  return {op.Compute(offsets.shape, [&](const Indices& i) {
    return x(BroadcastIndices(x.shape, shape, PointAt(offsets(i), shape)));
  })};
}

}  // namespace

void AddIndexingOperators(Registry& registry) {
  registry["slice"] = Slice;
  registry["gather"] = Gather;
  registry["slice_assign"] = SliceAssign;
  registry["gather_nd"] = GatherNd;
  registry["lookup_table"] = LookupTable;
  registry["one_hot"] = OneHot;
  registry["nonzero"] = Nonzero;
  registry["masked_select"] = MaskedSelect;
  registry["take_along_axis"] = TakeAlongAxis;
}

}  // namespace tenfuse::hlir
