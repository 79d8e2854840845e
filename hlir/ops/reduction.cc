#include <cmath>

#include "hlir/ops/formulas.h"
#include "hlir/ops/rows.h"
#include "hlir/ops/shapes.h"

namespace tenfuse::hlir {
namespace {

Strategy Reduction(Domain domain, Op combine) {
  return [=](const OpContext& op) -> Values {
    const Value x = op.Operand(0, domain);
    const Rows rows = ListedAxes(op, x);
    const bool keep_axes = op.Get<bool>("keepdim");
    if (domain != Domain::kBool && (combine == Op::kMax || combine == Op::kMin)) {
      op.RequireAtMost(1, rows.Length(), "cannot reduce over no elements, got shape {}", x.shape);
    }
    if (x.dtype != Bool())
      return {rows.Finish(rows.Reduce(combine, Widened(x)), x.dtype, keep_axes)};
    // Truth values gather in int32, which fills a vector lane as a comparison's result does.
    const bool all = combine == Op::kMul || combine == Op::kMin;
    const Value found = rows.Reduce(
        Op::kOr, [&](const Indices& i) { return -Cast(all ? ~x(i) : x(i), DType::kInt32); });
    const Value truth =
        rows.Map(found, [&](Expr any) { return all ? Equal(any, 0) : ~Equal(any, 0); });
    return {rows.Finish(truth, Bool(), keep_axes)};
  };
}

Values ReduceMean(const OpContext& op) {
  const Value x = op.Operand(0, Domain::kFloat);
  const Rows rows = ListedAxes(op, x);
  return {rows.Finish(rows.Mean(Widened(x)), x.dtype, op.Get<bool>("keepdim"))};
}

// For each row, the first place whose element is the least, with NaN below everything.
Value FirstLeast(const OpContext& op, const Indices& shape, size_t axis, const Element& element) {
  const Rows rows(op, shape, {&axis, 1});
  const Value least = rows.Reduce(Op::kMin, element);
  const DType counter = CounterFor(rows.Length());
  return rows.Reduce(Op::kMin, [&](const Indices& i) {
    const Expr place = Cast(Expr(op.context(), i.empty() ? 0 : i[axis]), counter);
    return Select(Equal(element(i), least(rows.RowOf(i))) | IsNan(element(i)), place,
                  Like(place, HUGE_VAL));
  });
}

// A long row is read once for the least of each part, and only the best part again. Parts may
// overlap.
Value FirstLeastByParts(const OpContext& op, const Indices& shape, const Element& element) {
  constexpr int64_t kParts = 8;
  const size_t axis = shape.size() - 1;
  const Index size = CeilDiv(shape[axis], kParts);
  const auto start = [&](Index part) { return Min(part * size, shape[axis] - size); };
  const Indices parts = With(shape, axis, kParts);
  const Value least = op.Reduce(Op::kMin, parts, {size}, [&](const Indices& i) {
    return element(With(Without(i, axis + 1), axis, start(i[axis]) + i[axis + 1]));
  });
  const Value best = FirstLeast(op, parts, axis, least);
  const auto first = [&](const Indices& row) {
    return start(Cast(best(row), DType::kInt64).AsIndex());
  };
  const Value within = FirstLeast(op, With(shape, axis, size), axis, [&](const Indices& i) {
    return element(With(i, axis, first(Without(i, axis)) + i[axis]));
  });
  return op.Compute(best.shape, [&](const Indices& i) {
    return Expr(op.context(), first(i)) + Cast(within(i), DType::kInt64);
  });
}

Strategy ArgExtreme(bool largest) {
  return [=](const OpContext& op) -> Values {
    constexpr int64_t kLongRow = 2048;
    const Value x = op.Operand(0);
    const size_t axis = op.AxisOf(x);
    const Rows rows(op, x.shape, {&axis, 1});
    op.RequireAtMost(1, rows.Length(), "cannot reduce over no elements, got shape {}", x.shape);
    const auto element = [&](const Indices& i) {
      const Expr e = x.dtype == Bool() ? Cast(x(i), DType::kUInt8) : Widen(x(i));
      return !largest ? e : IsFloat(x.dtype) ? -e : ~e;
    };
    const bool by_parts = axis + 1 == x.rank() && rows.Length().range().min >= kLongRow;
    const Value places =
        by_parts ? FirstLeastByParts(op, x.shape, element) : FirstLeast(op, x.shape, axis, element);
    return {rows.Finish(places, DType::kInt64, op.Get<bool>("keepdim"))};
  };
}

Values IdentityLoss(const OpContext& op) {
  const Value x = op.Operand(0, Domain::kFloat);
  const size_t reduction = op.Choice("reduction", {"sum", "mean", "none"});
  if (reduction == 2) return {x};
  const Rows all = Rows::From(op, x.shape, 0);
  return {all.Finish(reduction == 0 ? all.Reduce(Op::kAdd, Widened(x)) : all.Mean(Widened(x)),
                     x.dtype, false)};
}

// `aligned` is the operand's shape as it met the other's.
Value SumBackTo(const OpContext& op, const Value& dout, Indices aligned, const Indices& shape) {
  const std::string_view text = "an operand of shape {} does not broadcast to dout's {}";
  op.Require(aligned.size() <= dout.rank(), text, shape, dout.shape);
  aligned.insert(aligned.begin(), dout.rank() - aligned.size(), 1);
  // Where a symbolic size may be 1, so may the sum's length.
  Indices lengths;
  for (size_t axis = 0; axis < aligned.size(); ++axis) {
    const Index whole = dout.shape[axis];
    const Index own = aligned[axis];
    op.RequireAtMost(Min(Max(own - whole, whole - own), BroadcastStep(own)), 0, text, shape,
                     dout.shape);
    lengths.push_back(own == whole ? 1 : Max(whole * (1 - BroadcastStep(own)), BroadcastStep(own)));
  }
  const Value sum = op.Reduce(Op::kAdd, aligned, lengths, [&](const Indices& i) {
    Indices from;
    for (size_t axis = 0; axis < aligned.size(); ++axis)
      from.push_back(i[axis] + i[axis + aligned.size()]);
    return Widen(dout(from));
  });
  return Converted(op, Reshaped(op, sum, shape), dout.dtype);
}

Values AddGradient(const OpContext& op) {
  const Values all = op.OperandsAlike(Domain::kNumber);
  Values aligned = {all[1], all[2]};
  Align(op, aligned);
  return {SumBackTo(op, all[0], aligned[0].shape, all[1].shape),
          SumBackTo(op, all[0], aligned[1].shape, all[2].shape)};
}

}  // namespace

void AddReductionOperators(Registry& registry) {
  registry["reduce_sum"] = Reduction(Domain::kAny, Op::kAdd);
  registry["reduce_prod"] = Reduction(Domain::kAny, Op::kMul);
  registry["reduce_max"] = Reduction(Domain::kAny, Op::kMax);
  registry["reduce_min"] = Reduction(Domain::kAny, Op::kMin);
  registry["reduce_all"] = Reduction(Domain::kBool, Op::kMin);
  registry["reduce_any"] = Reduction(Domain::kBool, Op::kMax);
  registry["reduce_mean"] = ReduceMean;
  registry["argmax"] = ArgExtreme(true);
  registry["argmin"] = ArgExtreme(false);
  registry["identity_loss"] = IdentityLoss;
  registry["elementwise_add_grad"] = AddGradient;
}

}  // namespace tenfuse::hlir
