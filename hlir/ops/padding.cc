// Operators that write a pattern around or across a tensor.
#include "hlir/ops/shapes.h"
#include "support/check.h"

namespace tenfuse::hlir {
namespace {

enum class Border : uint8_t { kConstant, kReflect, kReplicate, kCircular };

// A real number truncates for an integer dtype.
Expr FillValue(const OpContext& op, DType dtype) {
  const Argument& value = op.Attribute("value");
  return Cast(op.Number(value, std::holds_alternative<double>(value) ? DType::kFloat64 : dtype),
              dtype);
}

// Each border is a branch of its own, so that loops can be cut there and read whole vectors.
Expr ReadPadded(const OpContext& op, const Value& x, Border border, const Indices& i, size_t axis) {
  if (axis == x.rank()) return x(i);
  const Index n = x.shape[axis];
  const Index at = i[axis];
  const Index outside = border == Border::kReplicate  ? Clamp(at, 0, n - 1)
                        : border == Border::kCircular ? at % n
                                                      : Min(Max(at, -at), 2 * n - 2 - at);
  const Expr inside = IsWithin(op, at, n);
  if (inside.IsConstant(1)) return ReadPadded(op, x, border, i, axis + 1);
  if (axis + 1 < x.rank()) return ReadPadded(op, x, border, With(i, axis, outside), axis + 1);
  return Select(inside, Guarded(x(i), inside), Guarded(x(With(i, axis, outside)), ~inside));
}

Values Pad(const OpContext& op) {
  const Value x = op.Operand(0);
  const auto border =
      static_cast<Border>(op.Choice("mode", {"constant", "reflect", "replicate", "circular"}));
  Indices pads = op.Get<Indices>("pad");
  op.Require(pads.size() % 2 == 0 && pads.size() <= 2 * x.rank(),
             "needs a pair for each of at most {} axes, got {}", x.rank(), pads);
  pads.resize(2 * x.rank(), 0);
  Indices shape = x.shape;
  for (size_t k = 0; k < pads.size(); ++k) {
    const Index n = x.shape[k / 2];
    op.RequireAtMost(0, pads[k], "pads cannot be negative, got {}", pads);
    if (border == Border::kReflect)
      op.RequireAtMost(pads[k], Max(n - 1, 0),
                       "reflecting needs each pad below its size, got {} for shape {}", pads,
                       x.shape);
    if (border != Border::kConstant)
      op.RequireAtMost(Min(pads[k], 1), n, "cannot extend an empty axis of shape {}", x.shape);
    shape[k / 2] = shape[k / 2] + pads[k];
  }
  return {op.Compute(shape, [&](Indices i) {
    Expr inside = True(op.context());
    for (size_t axis = 0; axis < x.rank(); ++axis) {
      i[axis] = i[axis] - pads[2 * axis];
      inside = inside & IsWithin(op, i[axis], x.shape[axis]);
    }
    return border == Border::kConstant
               ? Select(inside, Guarded(x(i), inside), FillValue(op, x.dtype))
               : ReadPadded(op, x, border, i, 0);
  })};
}

Values FillDiagonal(const OpContext& op) {
  const Value x = op.Operand(0);
  op.Require(x.rank() >= 2, "needs rank 2 or more, got shape {}", x.shape);
  for (const Index size : x.rank() > 2 ? x.shape : Indices())
    op.RequireEqual(size, x.shape[0], "above rank 2 all sizes must be equal, got shape {}",
                    x.shape);
  const int64_t offset = std::clamp(op.Integer("offset"), -kMaxSize, kMaxSize);
  const Index width = x.shape.back();
  return {op.Compute(x.shape, [&](const Indices& i) {
    const auto same = [&](Index a, Index b) { return IsWithin(op, a - b, 1); };
    const Index row = op.Get<bool>("wrap") ? i[0] % (width + 1) : i[0];
    Expr filled = IsLess(op.context(), row, width) & same(i.back(), row + offset);
    for (size_t axis = 1; axis + 1 < x.rank(); ++axis) filled = filled & same(i[axis], row);
    return Select(filled, FillValue(op, x.dtype), x(i));
  })};
}

}  // namespace

void AddPaddingOperators(Registry& registry) {
  registry["pad"] = Pad;
  registry["fill_diagonal"] = FillDiagonal;
}

}  // namespace tenfuse::hlir
