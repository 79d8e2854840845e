// Sparse rows exist only while building: to a kernel they are a tensor of rows and one of values.
#include "hlir/ops/formulas.h"
#include "hlir/ops/rows.h"
#include "hlir/ops/shapes.h"

namespace tenfuse::hlir {
namespace {

Value SparseRows(const OpContext& op, const Value& rows, const Value& value, Index height) {
  const Value stored = op.Compute({}, [&](const Indices&) { return Expr(op.context(), height); });
  return {.dtype = value.dtype,
          .shape = With(value.shape, 0, height),
          .kind = Kind::kRows,
          .parts = {rows, value, stored}};
}

Values SelectedRows(const OpContext& op) {
  const Value rows = op.Operand(0);
  const Value value = op.Operand(1);
  const Index height = op.Get<Index>("height");
  const std::string_view text =
      "needs int64 rows of shape [R] and a value of shape [R, ...], got {}{} and {}";
  op.Require(rows.dtype == DType::kInt64 && rows.rank() == 1 && value.rank() > 0, text, rows.dtype,
             rows.shape, value.shape);
  op.RequireEqual(rows.shape[0], value.shape[0], text, rows.dtype, rows.shape, value.shape);
  op.RequireSizes({height});
  return {SparseRows(op, rows, value, height)};
}

Value CheckedRows(const OpContext& op, const Value& x) {
  return op.Compute(x.parts[0].shape, [&](const Indices& i) {
    return CheckedPosition(op, x.parts[0](i), 0, x.shape[0]);
  });
}

// The value's slices, summed into `height` rows.
Value SumInto(const OpContext& op, const Value& value, const Value& positions, Index height) {
  op.RequireDomain(value.dtype, Domain::kNumber);
  const Value zeros = op.Compute(With(value.shape, 0, height), [&](const Indices&) {
    return FromBits(op.context(), value.dtype, 0);
  });
  return Scattered(op, zeros, value, positions, 0, true);
}

Values ToDense(const OpContext& op) {
  const Value x = op.OperandOf(0, Kind::kRows);
  return {SumInto(op, x.parts[1], CheckedRows(op, x), x.shape[0])};
}

// Sorting brings equal rows together, and the first of each run stands for it.
Values ClipRows(const OpContext& op) {
  const Value x = op.OperandOf(0, Kind::kRows);
  op.RequireDomain(x.dtype, Domain::kFloat);
  const Indices count = x.parts[0].shape;
  const Values sorted = Sorted(op, CheckedRows(op, x), 0, false, count[0]);
  const Value starts_run = op.Compute(count, [&](const Indices& i) {
    const Expr later = IsLess(op.context(), 0, i[0]);
    return ~(later & Equal(sorted[0](i), Guarded(sorted[0]({i[0] - 1}), later)));
  });
  const Value starts = OffsetsOfTrue(op, starts_run);
  const Value runs = op.Scanned(Op::kAdd, count, {0, false}, [&](const Indices& i) {
    return Cast(starts_run(i), DType::kInt64);
  });
  const Value positions =
      op.Compute(count, [&](const Indices& i) { return runs({sorted[2](i).AsIndex()}) - 1; });
  const Value merged =
      SumInto(op, Converted(op, x.parts[1], ir::ComputeType(x.dtype)), positions, starts.shape[0]);
  const Value rows =
      op.Compute(starts.shape, [&](const Indices& i) { return sorted[0]({starts(i).AsIndex()}); });
  return {SparseRows(op, rows, Converted(op, ClipByNorm(op, merged), x.dtype), x.shape[0])};
}

Strategy OnValues(Expr (*test)(Expr)) {
  return [=](const OpContext& op) -> Values {
    const Value x = op.OperandOf(0, Kind::kRows);
    const Value& value = x.parts[1];
    return {
        SparseRows(op, x.parts[0],
                   op.Compute(value.shape, [&](const Indices& i) { return test(Widen(value(i))); }),
                   x.shape[0])};
  };
}

}  // namespace

void AddSparseOperators(Registry& registry) {
  registry["selected_rows"] = SelectedRows;
  registry["to_dense"] = ToDense;
  registry["rows_of"] = [](const OpContext& op) {
    return Values{op.OperandOf(0, Kind::kRows).parts[0]};
  };
  registry["value_of"] = [](const OpContext& op) {
    return Values{op.OperandOf(0, Kind::kRows).parts[1]};
  };
  const auto also_sparse = [&](const std::string& name, const Strategy& sparse) {
    registry[name] = [dense = registry.at(name), sparse](const OpContext& op) {
      return op.KindOf(0) == Kind::kRows ? sparse(op) : dense(op);
    };
  };
  also_sparse("clip_by_norm", ClipRows);
  also_sparse("is_nan", OnValues(ir::IsNan));
  also_sparse("is_inf", OnValues(IsInf));
  also_sparse("is_finite", OnValues(IsFinite));
}

}  // namespace tenfuse::hlir
