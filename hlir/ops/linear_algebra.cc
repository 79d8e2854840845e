#include "hlir/ops/shapes.h"

namespace tenfuse::hlir {
namespace {

Values Cross(const OpContext& op) {
  const Values operands = op.OperandsAlike(Domain::kNumber);
  const Value& x = operands[0];
  const Value& y = operands[1];
  RequireSameShape(op, x, y);
  const size_t axis = op.Has("axis") ? op.Axis(op.Get<Index>("axis"), x.rank())
                                     : std::ranges::find(x.shape, Index(3)) - x.shape.begin();
  const std::string_view text = "needs an axis of size 3, got shape {}";
  op.Require(axis < x.rank(), text, x.shape);
  op.RequireEqual(x.shape[axis], 3, text, x.shape);
  return {op.Compute(With(x.shape, axis, 3), [&](const Indices& i) {
    const Indices next = With(i, axis, (i[axis] + 1) % 3);
    const Indices last = With(i, axis, (i[axis] + 2) % 3);
    return Cast(Widen(x(next)) * Widen(y(last)) - Widen(x(last)) * Widen(y(next)), x.dtype);
  })};
}

Index OrderOf(const OpContext& op, const Value& matrices) {
  const std::string_view text = "needs square matrices, got shape {}";
  op.Require(matrices.rank() >= 2, text, matrices.shape);
  op.RequireEqual(matrices.shape.back(), matrices.shape[matrices.rank() - 2], text, matrices.shape);
  return matrices.shape.back();
}

Indices Turned(Indices indices, bool turn = true) {
  if (turn) std::swap(indices.back(), indices[indices.size() - 2]);
  return indices;
}

Indices BatchOf(const Indices& indices) { return {indices.begin(), indices.end() - 2}; }
Indices Joined(Indices batch, Index row, Index column) {
  batch.insert(batch.end(), {row, column});
  return batch;
}

// Either way it is the lower triangle that is read.
Values Cholesky(const OpContext& op) {
  const Value x = op.Operand(0, Domain::kFloat);
  const Index order = OrderOf(op, x);
  const Value upper = op.NewResult({ir::ComputeType(x.dtype), x.shape});
  const Value turned = op.Compute(x.shape, [&](const Indices& i) { return Widen(x(Turned(i))); });
  op.Invoke(Routine::kCholesky, {turned}, {ir::Product(BatchOf(x.shape)), order}, {upper});
  if (op.Get<bool>("upper")) return {Converted(op, upper, x.dtype)};
  return {op.Compute(x.shape, [&](const Indices& i) { return Cast(upper(Turned(i)), x.dtype); })};
}

// X A = B is A' X' = B', and an upper triangle is a lower one with its unknowns in reverse.
Values TriangularSolve(const OpContext& op) {
  const Values operands = op.OperandsAlike(Domain::kFloat);
  const Value& a = operands[0];
  const Value& b = operands[1];
  const Index order = OrderOf(op, a);
  const bool right = !op.Get<bool>("left_side");
  const std::string_view text = "cannot solve shapes {} and {} together";
  op.Require(b.rank() >= 2, text, a.shape, b.shape);
  const Indices sides = Turned(b.shape, right);
  op.RequireEqual(sides[b.rank() - 2], order, text, a.shape, b.shape);
  const bool turn = op.Get<bool>("transpose_a") != right;
  const bool reverse = op.Get<bool>("upper") != turn;
  const bool unit = op.Get<bool>("unit_diagonal");
  const Indices batch = BroadcastShapes(op, BatchOf(a.shape), BatchOf(b.shape));
  const auto unknown = [&](Index k) { return reverse ? order - 1 - k : k; };
  const auto read = [&](const Value& x, const Indices& i, Index column, bool turned) {
    return Widen(x(Turned(Joined(BroadcastIndices(BatchOf(x.shape), batch, BatchOf(i)),
                                 unknown(i[batch.size()]), column),
                          turned)));
  };
  const Value lower = op.Compute(Joined(batch, order, order), [&](const Indices& i) {
    const Expr element = read(a, i, unknown(i.back()), turn);
    return unit ? Select(IsLess(op.context(), i.back(), i[batch.size()]), element, Like(element, 1))
                : element;
  });
  const Value given = op.Compute(Joined(batch, order, sides.back()),
                                 [&](const Indices& i) { return read(b, i, i.back(), right); });
  const Value solved = op.NewResult(given);
  op.Invoke(Routine::kSolve, {lower, given}, {ir::Product(batch), order, sides.back()}, {solved});
  return {op.Compute(Turned(solved.shape, right), [&](const Indices& i) {
    const Indices at = Turned(i, right);
    return Cast(solved(With(at, batch.size(), unknown(at[batch.size()]))), a.dtype);
  })};
}

}  // namespace

void AddLinearAlgebraOperators(Registry& registry) {
  registry["cross"] = Cross;
  registry["cholesky"] = Cholesky;
  registry["triangular_solve"] = TriangularSolve;
}

}  // namespace tenfuse::hlir
