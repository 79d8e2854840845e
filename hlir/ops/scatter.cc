#include "hlir/ops/shapes.h"

namespace tenfuse::hlir {
namespace {

Strategy Scatter(bool adds) {
  return [=](const OpContext& op) -> Values {
    const Values operands = op.OperandsAlike(adds ? Domain::kNumber : Domain::kAny, 0, 2);
    const Value& x = operands[0];
    const Value index = IndexTensor(op, 2);
    op.Require(index.rank() == 1, "the index must have rank 1, got shape {}", index.shape);
    const size_t axis = op.Axis(op.Get<Index>("axis"), x.rank());
    RequireSameShape(op, {.shape = With(x.shape, axis, index.shape[0])}, operands[1]);
    const Value positions = op.Compute(index.shape, [&](const Indices& i) {
      return CheckedPosition(op, index(i), axis, x.shape[axis]);
    });
    return {Scattered(op, x, operands[1], positions, axis, adds)};
  };
}

Value TokenCounts(const OpContext& op, Index batch, Index steps) {
  if (op.operand_count() == 1)
    return op.Compute({batch}, [&](const Indices&) { return Expr(op.context(), steps); });
  const Value given = IndexTensor(op, 1);
  const std::string_view text = "input_length must have shape [{}] or [{}, 1], got {}";
  op.Require(given.rank() == 1 || given.rank() == 2, text, batch, batch, given.shape);
  op.RequireEqual(given.shape[0], batch, text, batch, batch, given.shape);
  if (given.rank() == 2) op.RequireEqual(given.shape[1], 1, text, batch, batch, given.shape);
  return op.Compute({batch}, [&](const Indices& i) {
    const Expr length = AsInt64(given(With(Indices(given.rank(), 0), 0, i[0])));
    const Expr fits = (0 <= length) & (length <= Expr(op.context(), steps));
    return op.Checked(length, fits, fmt::format("length {} is outside [0, {}]", kBlank, kBlank),
                      length, steps);
  });
}

// Each row is permuted: the kept tokens go to the front, and padding for the others to the back.
Values CtcAlign(const OpContext& op) {
  const Value x = op.Operand(0);
  op.Require(x.dtype == DType::kInt32 || x.dtype == DType::kInt64, "needs int32 or int64, got {}",
             x.dtype);
  op.Require(x.rank() == 2, "needs shape [B, T], got {}", x.shape);
  const Index steps = x.shape[1];
  const Value lengths = TokenCounts(op, x.shape[0], steps);
  const Value kept = op.Compute(x.shape, [&](const Indices& i) {
    const Expr later = IsLess(op.context(), 0, i[1]);
    Expr keeps = (Expr(op.context(), i[1]) < lengths({i[0]})) &
                 ~Equal(x(i), op.Number(op.Attribute("blank"), x.dtype));
    if (op.Get<bool>("merge_repeated"))
      keeps = keeps & ~(later & Equal(x(i), Guarded(x({i[0], i[1] - 1}), later)));
    return keeps;
  });
  const auto count = [&](const Indices& i) { return Cast(kept(i), DType::kInt64); };
  const Value so_far = op.Scanned(Op::kAdd, x.shape, {1, false}, count);
  const Value positions = op.Compute(x.shape, [&](const Indices& i) {
    const Expr place =
        Select(kept(i), so_far(i) - 1, so_far(i) + Expr(op.context(), steps - 1 - i[1]));
    return place + Expr(op.context(), i[0] * steps);
  });
  const Expr padding = op.Number(op.Attribute("padding_value"), x.dtype);
  const Value tokens =
      op.Compute(x.shape, [&](const Indices& i) { return Select(kept(i), x(i), padding); });
  const Value totals = op.Reduce(Op::kAdd, {x.shape[0], 1}, {steps},
                                 [&](const Indices& i) { return count({i[0], i[2]}); });
  const Value packed = op.NewResult({x.dtype, x.shape});
  const Index size = ir::Product(x.shape);
  op.Invoke(Routine::kScatter, {x, tokens, positions}, {1, size, 1, size, 0}, {packed});
  return {packed, Converted(op, totals, x.dtype)};
}

}  // namespace

void AddScatterOperators(Registry& registry) {
  registry["scatter_assign"] = Scatter(false);
  registry["scatter_add"] = Scatter(true);
  registry["ctc_align"] = CtcAlign;
}

}  // namespace tenfuse::hlir
