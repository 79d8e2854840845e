#include "hlir/ops/formulas.h"
#include "hlir/ops/shapes.h"

namespace tenfuse::hlir {
namespace {

// Places are worked out in float64, where they are exact and vectors can divide.
Expr Real(const OpContext& op, Index index) {
  return Cast(Expr(op.context(), index), DType::kFloat64);
}

// A whole number that is not negative, from the low bits of its sum with 2^52.
Index Whole(Expr real) {
  return (Bitcast(real + 0x1p52, DType::kInt64) & 0xffffffffffff).AsIndex();
}

// Keys's cubic convolution, at a distance of up to 1 or from 1 to 2.
constexpr double kSharpness = -0.75;
Expr NearWeight(Expr d) { return (d * (kSharpness + 2) - (kSharpness + 3)) * d * d + 1; }
Expr FarWeight(Expr d) { return (((d - 5) * d + 8) * d - 4) * kSharpness; }

Value Interpolated(const OpContext& op, const Value& x, size_t axis, Index size, bool cubic,
                   bool of_integers) {
  const Index n = x.shape[axis];
  return op.Compute(With(x.shape, axis, size), [&](const Indices& i) {
    const Expr place =
        ((Real(op, i[axis]) * 2 + 1) * Real(op, n) - Real(op, size)) / Real(op, 2 * size);
    const Expr below = ir::Unary(Op::kFloor, place);
    const Expr t = Cast(place - below, x.dtype);
    const auto tap = [&](int offset) {
      return x(With(i, axis, Whole(Smaller(Larger(below + offset, 0), Real(op, n - 1)))));
    };
    const Elements weights =
        cubic ? Elements{FarWeight(t + 1), NearWeight(t), NearWeight(1 - t), FarWeight(2 - t)}
              : Elements{1 - t, t};
    // Weights that miss 1 by a rounding error would make a flat image truncate to the level below.
    const Expr base = of_integers ? tap(0) : Like(t, 0);
    Expr sum = Like(t, -0.0);
    for (int k = 0; k < std::ssize(weights); ++k)
      sum = sum + weights[k] * (tap(k - (cubic ? 1 : 0)) - base);
    return of_integers ? sum + base : sum;
  });
}

Values Resize(const OpContext& op) {
  const Value x = op.Operand(0);
  const auto& plane = op.Get<Indices>("out_shape");
  op.Require(x.rank() == 4 && plane.size() == 2,
             "needs shape [N, C, H, W] and an out_shape [H, W], got {} and {}", x.shape, plane);
  op.RequireSizes(plane);
  op.RequireAtMost(Min(plane[0] * plane[1], 1), x.shape[2] * x.shape[3],
                   "cannot resize the empty plane of shape {}", x.shape);
  const size_t mode = op.Choice("mode", {"nearest", "bilinear", "bicubic"});
  if (mode == 0) {
    return {op.Compute({x.shape[0], x.shape[1], plane[0], plane[1]}, [&](Indices i) {
      for (const size_t axis : {2, 3}) {
        const Index size = plane[axis - 2];
        const auto [ratio, rest] = SplitMultiples(size, x.shape[axis]);
        i[axis] = rest == 0 && ratio.IsConstant()
                      ? i[axis] / ratio
                      : Whole(ir::Unary(Op::kFloor, Real(op, i[axis]) * Real(op, x.shape[axis]) /
                                                        Real(op, size)));
      }
      return x(i);
    })};
  }
  op.RequireDomain(x.dtype, Domain::kNumber);
  const bool of_integers = IsInteger(x.dtype);
  Value y = Converted(op, x, of_integers ? DType::kFloat64 : ir::ComputeType(x.dtype));
  // Rows first: that pass gathers, and the other then reads whole vectors.
  for (const size_t axis : {3, 2})
    y = Interpolated(op, y, axis, plane[axis - 2], mode == 2, of_integers);
  return {Converted(op, y, x.dtype)};
}

}  // namespace

void AddResizeOperator(Registry& registry) { registry["resize"] = Resize; }

}  // namespace tenfuse::hlir
