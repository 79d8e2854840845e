#include "hlir/ops/formulas.h"

namespace tenfuse::hlir {

Value Broadcast(const OpContext& op, const Values& operands,
                const std::function<Expr(const Elements&)>& function) {
  Indices shape = operands[0].shape;
  for (const Value& operand : std::span(operands).subspan(1)) {
    shape = BroadcastShapes(op, shape, operand.shape);
  }
  return op.Compute(shape, [&](const Indices& i) {
    Elements elements;
    for (const Value& operand : operands) {
      elements.push_back(operand(BroadcastIndices(operand.shape, shape, i)));
    }
    return function(elements);
  });
}

Expr Narrow(Expr result, DType dtype) {
  return IsFloat(result.dtype()) ? Cast(result, dtype) : result;
}

Strategy OfOne(Domain domain, const UnaryFormula& formula) {
  return [=](const OpContext& op) -> Values {
    const Value x = op.Operand(0, domain);
    return {op.Compute(
        x.shape, [&](const Indices& i) { return Narrow(formula(op, Widen(x(i))), x.dtype); })};
  };
}
Strategy OfOne(Domain domain, const std::function<Expr(Expr)>& formula) {
  return OfOne(domain, [=](const OpContext&, Expr x) { return formula(x); });
}
Strategy OfOne(Domain domain, Op primitive) {
  return OfOne(domain, [=](Expr x) { return Unary(primitive, x); });
}

void Align(const OpContext& op, Values& operands) {
  const int64_t axis = op.Has("axis") ? op.Integer("axis") : -1;
  if (axis == -1) return;
  const auto [low, high] = std::ranges::minmax_element(operands, {}, &Value::rank);
  const auto spare = static_cast<int64_t>(high->rank() - low->rank());
  op.Require(axis >= 0 && axis <= spare,
             "axis must be -1 or in [0, {}] for shapes {} and {}, got {}", spare, operands[0].shape,
             operands[1].shape, axis);
  if (low->rank() == 0) return;
  const Value original = *low;
  Indices padded = original.shape;
  padded.resize(padded.size() + spare - axis, 1);
  *low = op.Compute(padded, [&](Indices i) {
    i.resize(original.rank());
    return original(i);
  });
}

Strategy OfTwo(Domain domain, const BinaryFormula& formula) {
  return [=](const OpContext& op) -> Values {
    Values operands = op.OperandsAlike(domain);
    Align(op, operands);
    return {Broadcast(op, operands, [&](const Elements& e) {
      return Narrow(formula(op, Widen(e[0]), Widen(e[1])), operands[0].dtype);
    })};
  };
}
Strategy OfTwo(Domain domain, const std::function<Expr(Expr, Expr)>& formula) {
  return OfTwo(domain, [=](const OpContext&, Expr x, Expr y) { return formula(x, y); });
}
Strategy OfTwo(Domain domain, Op primitive, std::optional<Op> on_bool) {
  return OfTwo(domain, [=](Expr x, Expr y) {
    return Binary(x.dtype() == Bool() ? on_bool.value_or(primitive) : primitive, x, y);
  });
}
Expr IsInf(Expr x) {
  if (!IsFloat(x.dtype())) return ~True(x.context());
  return Equal(Abs(x), std::numeric_limits<double>::infinity());
}

Expr IsFinite(Expr x) {
  return IsFloat(x.dtype()) ? Abs(x) < std::numeric_limits<double>::infinity() : True(x.context());
}

}  // namespace tenfuse::hlir
