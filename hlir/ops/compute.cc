// Users' own operators. The builder traces a body into ordinary operations on single elements;
// `compute` closes them into a tensor, and proves or checks each read.
#include "hlir/manual/define.h"
#include "hlir/ops/body.h"
#include "ir/prover.h"
#include "support/check.h"

namespace tenfuse::hlir {
namespace {

Index ToIndex(Expr e) { return ReadIndex(e).value_or(e.AsIndex()); }

// Keeps `//` and `%` of indices in the algebra, where they can be proved in range.
Strategy OnIndices(const Strategy& on_values, Index (*divide)(Index, Index)) {
  return [=](const OpContext& op) -> Values {
    const Values operands = op.OperandsAlike();
    if (operands[0].traced && operands[1].uniform && operands[1].rank() == 0) {
      const auto dividend = ReadIndex(operands[0].uniform);
      const auto divisor = ReadIndex(operands[1].uniform);
      if (dividend && divisor && divisor->IsSize() && ir::ProvesNonNegative(*divisor)) {
        const Expr result(op.context(), divide(*dividend, *divisor));
        const Expr ok = NonNegative(op.context(), *divisor - 1);
        return {Traced(op.Checked(result, ok, "integer division by zero"))};
      }
    }
    return on_values(op);
  };
}

Expr Element(const OpContext& op, size_t operand, std::string_view role) {
  const Value value = op.Operand(operand);
  op.Require(value.rank() == 0, "{} must be a single element, got shape {}", role, value.shape);
  return value({});
}

Index IndexOperand(const OpContext& op, size_t operand, std::string_view role) {
  const Expr element = Element(op, operand, role);
  op.Require(IsInteger(element.dtype()), "{} must be an integer, got {}", role, element.dtype());
  return ToIndex(Cast(element, DType::kInt64));
}

// What `index` gave.
Index VarOperand(const OpContext& op, size_t operand) {
  const Index var = IndexOperand(op, operand, "an index");
  op.Require(var.Is(Op::kVar), "operand {} must be a loop's index, got {}", operand, var);
  return var;
}

// A variable's range is a size. A reduction whose extent varies masks the rest off.
Values NewIndex(const OpContext& op) {
  const Index extent = IndexOperand(op, 0, "an extent");
  const std::optional<Index> bound = ir::UpperBound(extent);
  op.Require(bound.has_value(),
             "an extent can depend on sizes and indices, but not on data; "
             "reduce over a size and use select");
  return {Traced(Expr(op.context().NewVar(Max(bound.value_or(0), 0)).node()))};
}

Values ReadElement(const OpContext& op) {
  const Value x = op.Operand(0);
  op.Require(x.buffer != nullptr && op.operand_count() == x.rank() + 1,
             "needs one index for each axis of shape {}, got {}", x.shape, op.operand_count() - 1);
  Indices indices;
  for (size_t i = 1; i < op.operand_count(); ++i)
    indices.push_back(IndexOperand(op, i, "an index"));
  return {Traced(ir::Load(x.buffer, indices))};
}

// Operands: the index, its extent, and the term.
Strategy ReduceOver(Op combine) {
  return [=](const OpContext& op) -> Values {
    const Index var = VarOperand(op, 0);
    const Index extent = IndexOperand(op, 1, "an extent");
    const Expr given = Element(op, 2, "the body's result");
    op.RequireDomain(given.dtype(), Domain::kNumber);
    const DType dtype = ir::ComputeType(given.dtype());
    const Expr identity = FromBits(op.context(), dtype, IdentityOf(combine, dtype));
    const Expr inside =
        var.extent() == Max(extent, 0) ? True(op.context()) : IsLess(op.context(), var, extent);
    Expr result = Cast(Reduce(combine, var, Select(inside, Widen(given), identity)), given.dtype());
    if (combine == Op::kMax || combine == Op::kMin) {
      const std::string_view text = "cannot reduce over no elements";
      op.Require(!ir::ProvesAtMost(extent, 0), text);
      result = op.Checked(result, NonNegative(op.context(), extent - 1), std::string(text));
    }
    return {Traced(result)};
  };
}

// Operands: the indices, the element, and the tensors that its schedule names.
Values Compute(const OpContext& op) {
  const auto& shape = op.Get<Indices>("shape");
  op.RequireSizes(shape);
  Indices vars;
  for (const Index size : shape) {
    const Index var = VarOperand(op, vars.size());
    op.Require(var.extent() == Max(size, 0) && !std::ranges::contains(vars, var),
               "each axis of shape {} needs an index of its own", shape);
    vars.push_back(var);
  }
  const Expr element = Element(op, shape.size(), "the body's result");
  for (const int id : element->uses) {
    op.Require(id < 0 || std::ranges::contains(vars, id, &Index::id),
               "the body uses an index that belongs to another body");
  }
  const size_t first = op.graph().definitions.size();
  const Expr closed = CloseBody(op, element);
  const Expr body = Substitute(closed, vars, AxesOf(op.context(), shape));
  return {op.Has("schedule") ? DefineScheduled(op, shape, body, first)
                             : op.Define(Op::kAdd, shape, {}, body)};
}

}  // namespace

void AddComputeOperators(Registry& registry) {
  registry["index"] = NewIndex;
  registry["element"] = ReadElement;
  registry["sum_over"] = ReduceOver(Op::kAdd);
  registry["prod_over"] = ReduceOver(Op::kMul);
  registry["max_over"] = ReduceOver(Op::kMax);
  registry["min_over"] = ReduceOver(Op::kMin);
  registry["compute"] = Compute;
  registry["floor_divide"] = OnIndices(registry.at("floor_divide"), ir::operator/);
  registry["mod"] = OnIndices(registry.at("mod"), ir::operator%);
}

}  // namespace tenfuse::hlir
