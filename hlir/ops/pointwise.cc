#include <numbers>

#include "hlir/operator.h"

namespace tenfuse::hlir {
namespace {

using ir::Binary;
using ir::Unary;
using Elements = std::vector<Expr>;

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

// A formula sees float32 in place of a 16-bit float, and its result is rounded once.
Expr Narrow(Expr result, DType dtype) {
  return IsFloat(result.dtype()) ? Cast(result, dtype) : result;
}

using UnaryFormula = std::function<Expr(const OpContext&, Expr)>;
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
Strategy Rounding(Op primitive) {
  return OfOne(Domain::kAny, [=](Expr x) { return IsFloat(x.dtype()) ? Unary(primitive, x) : x; });
}

// `axis` puts the first axis of the lower-rank operand against that axis of the other.
void Align(const OpContext& op, Values& operands) {
  const int64_t axis = op.Integer("axis");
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

using BinaryFormula = std::function<Expr(const OpContext&, Expr, Expr)>;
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
Strategy OfTwo(Domain domain, Op primitive, std::optional<Op> on_bool = {}) {
  return OfTwo(domain, [=](Expr x, Expr y) {
    return Binary(x.dtype() == Bool() ? on_bool.value_or(primitive) : primitive, x, y);
  });
}
Strategy Logical(Op primitive) {
  return OfTwo(Domain::kAny,
               [=](Expr x, Expr y) { return Binary(primitive, Cast(x, Bool()), Cast(y, Bool())); });
}

Expr IsInf(Expr x) {
  if (!IsFloat(x.dtype())) return ~True(x.context());
  return Equal(Abs(x), std::numeric_limits<double>::infinity());
}

Expr IsFinite(Expr x) {
  return IsFloat(x.dtype()) ? Abs(x) < std::numeric_limits<double>::infinity() : True(x.context());
}

Expr Sign(Expr x) {
  const Expr sign = Cast(0 < x, x.dtype()) - Cast(x < 0, x.dtype());
  return Select(IsNan(x), x, sign);
}

// scale / (1 + exp(-x)), from an exponential that cannot overflow.
Expr ScaledSigmoid(Expr scale, Expr x) {
  const Expr e = Unary(Op::kExpOfNonPositive, -Abs(x));
  return scale * Select(x < 0, e, Like(x, 1)) / (e + 1);
}

Expr Gelu(const OpContext& op, Expr x) {
  if (op.Get<bool>("approximate")) {
    // (1 + tanh(u)) / 2 = sigmoid(2u), which does not cancel for negative u.
    const double slope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    return ScaledSigmoid(x, x * (x * x * (0.044715 * slope) + slope));
  }
  const Expr half = x * 0.5;
  return Fma(half, Unary(Op::kErf, x * (std::numbers::sqrt2 / 2)), half);
}

Values Clip(const OpContext& op) {
  const Value x = op.Operand(0, Domain::kNumber);
  const auto bound = [&](std::string_view name) {
    return op.Has(name) ? op.Number(op.Attribute(name), x.dtype) : Expr();
  };
  const Expr low = bound("min");
  const Expr high = bound("max");
  if (low && high) {
    op.Require(!(high < low).IsConstant(1), "min {} is above max {}", ToString(low),
               ToString(high));
  }
  return {op.Compute(x.shape, [&](const Indices& i) {
    const Expr raised = low ? Binary(Op::kMax, x(i), low) : x(i);
    return high ? Binary(Op::kMin, raised, high) : raised;
  })};
}

Expr Divisor(const OpContext& op, Expr y) {
  return IsFloat(y.dtype()) ? y : op.Checked(y, ~Equal(y, 0), "integer division by zero");
}

// Where rounding the quotient down, not toward zero, changes it.
Expr RoundsDown(Expr remainder, Expr y) {
  return ~Equal(remainder, 0) & ((remainder < 0) ^ (y < 0));
}

Expr Mod(const OpContext& op, Expr x, Expr y) {
  const Expr remainder = Binary(Op::kRem, x, Divisor(op, y));
  const Expr result = Select(RoundsDown(remainder, y), remainder + y, remainder);
  return IsFloat(x.dtype()) ? CopySign(Abs(result), y) : result;
}

Expr FloorDivide(const OpContext& op, Expr x, Expr y) {
  y = Divisor(op, y);
  const Expr remainder = Binary(Op::kRem, x, y);
  const Expr step = Cast(RoundsDown(remainder, y), x.dtype());
  if (!IsFloat(x.dtype())) return x / y - step;
  // The division can miss the whole number by a rounding error.
  const Expr near = (x - remainder) / y - step;
  const Expr below = Unary(Op::kFloor, near);
  const Expr whole = Select(0.5 < near - below, below + 1, below);
  return Select(Equal(y, 0), x / y, Select(Equal(near, 0), CopySign(Like(x, 0), x / y), whole));
}

Expr Pow(Expr x, Expr y) {
  if (y.IsConstant(1) || y.IsConstant(2)) return y.IsConstant(1) ? x : x * x;
  if (IsFloat(x.dtype())) return y.IsConstant(3) ? x * x * x : Binary(Op::kPow, x, y);
  Expr power = Like(x, 1);
  Expr square = x;
  for (int bit = 0; bit < 8 * ByteSize(x.dtype()); ++bit) {
    power = Select(Equal((y >> bit) & 1, 0), power, power * square);
    square = square * square;
  }
  // Under a negative exponent only 1 and -1 survive, and its lowest bit has settled their sign.
  return Select((y < 0) & ~Equal(Abs(x), 1), Like(x, 0), power);
}

Expr LogicalRightShift(Expr x, Expr y) {
  const DType bits = UInt(8 * ByteSize(x.dtype()));
  return Cast(Cast(x, bits) >> Cast(y, bits), x.dtype());
}

Values SelectOperator(const OpContext& op) {
  Values operands = op.OperandsAlike(Domain::kAny, 1);
  operands.insert(operands.begin(), op.Operand(0));
  op.Require(operands[0].dtype == Bool(), "the condition must be bool, got {}", operands[0].dtype);
  return {Broadcast(op, operands, [](const Elements& e) { return Select(e[0], e[1], e[2]); })};
}

Values CastOperator(const OpContext& op) {
  const Value x = op.Operand(0);
  return {
      op.Compute(x.shape, [&](const Indices& i) { return Cast(x(i), op.Get<DType>("dtype")); })};
}

}  // namespace

void AddPointwiseOperators(Registry& registry) {
  using enum Domain;
  registry["sqrt"] = OfOne(kFloat, Op::kSqrt);
  registry["rsqrt"] = OfOne(kFloat, [](Expr x) { return 1 / Unary(Op::kSqrt, x); });
  registry["reciprocal"] = OfOne(kFloat, [](Expr x) { return 1 / x; });
  registry["exp"] = OfOne(kFloat, Op::kExp);
  registry["log"] = OfOne(kFloat, Op::kLog);
  registry["erf"] = OfOne(kFloat, Op::kErf);
  registry["tanh"] = OfOne(kFloat, Op::kTanh);
  registry["sin"] = OfOne(kFloat, Op::kSin);
  registry["cos"] = OfOne(kFloat, Op::kCos);
  registry["floor"] = Rounding(Op::kFloor);
  registry["ceil"] = Rounding(Op::kCeil);
  registry["trunc"] = Rounding(Op::kTrunc);
  registry["round"] = Rounding(Op::kRound);
  registry["identity"] = OfOne(kAny, [](Expr x) { return x; });
  registry["negative"] = OfOne(kNumber, Op::kNeg);
  registry["abs"] = OfOne(kAny, Op::kAbs);
  registry["sign"] = OfOne(kNumber, Sign);
  registry["relu"] = OfOne(kAny, [](Expr x) { return Binary(Op::kMax, x, Like(x, 0)); });
  registry["sigmoid"] = OfOne(kFloat, [](Expr x) { return ScaledSigmoid(Like(x, 1), x); });
  registry["silu"] = OfOne(kFloat, [](Expr x) { return ScaledSigmoid(x, x); });
  registry["gelu"] = OfOne(kFloat, Gelu);
  registry["is_nan"] = OfOne(kAny, ir::IsNan);
  registry["is_inf"] = OfOne(kAny, IsInf);
  registry["is_finite"] = OfOne(kAny, IsFinite);
  registry["logical_not"] = OfOne(kAny, [](Expr x) { return ~Cast(x, Bool()); });
  registry["bitwise_not"] = OfOne(kIntegerOrBool, Op::kNot);
  registry["clip"] = Clip;
  registry["cast"] = CastOperator;
  registry["select"] = SelectOperator;

  registry["add"] = OfTwo(kAny, Op::kAdd, Op::kOr);
  registry["subtract"] = OfTwo(kNumber, Op::kSub);
  registry["multiply"] = OfTwo(kAny, Op::kMul, Op::kAnd);
  registry["divide"] =
      OfTwo(kNumber, [](const OpContext& op, Expr x, Expr y) { return x / Divisor(op, y); });
  registry["floor_divide"] = OfTwo(kNumber, FloorDivide);
  registry["mod"] = OfTwo(kNumber, Mod);
  registry["pow"] = OfTwo(kNumber, Pow);
  registry["max"] = OfTwo(kAny, Op::kMax);
  registry["min"] = OfTwo(kAny, Op::kMin);
  registry["equal"] = OfTwo(kAny, Op::kEqual);
  registry["not_equal"] = OfTwo(kAny, [](Expr x, Expr y) { return ~Equal(x, y); });
  registry["less_than"] = OfTwo(kAny, Op::kLess);
  registry["less_equal"] = OfTwo(kAny, Op::kLessEqual);
  registry["greater_than"] = OfTwo(kAny, [](Expr x, Expr y) { return y < x; });
  registry["greater_equal"] = OfTwo(kAny, [](Expr x, Expr y) { return y <= x; });
  registry["logical_and"] = Logical(Op::kAnd);
  registry["logical_or"] = Logical(Op::kOr);
  registry["logical_xor"] = Logical(Op::kXor);
  registry["bitwise_and"] = OfTwo(kIntegerOrBool, Op::kAnd);
  registry["bitwise_or"] = OfTwo(kIntegerOrBool, Op::kOr);
  registry["bitwise_xor"] = OfTwo(kIntegerOrBool, Op::kXor);
  registry["left_shift"] = OfTwo(kInteger, Op::kShiftLeft);
  registry["right_shift"] = OfTwo(kInteger, Op::kShiftRight);
  registry["logical_right_shift"] = OfTwo(kInteger, LogicalRightShift);
}

}  // namespace tenfuse::hlir
