#include <numbers>

#include "hlir/ops/formulas.h"
#include "hlir/ops/shapes.h"

namespace tenfuse::hlir {
namespace {

using ir::Binary;
using ir::Unary;

Strategy Rounding(Op primitive) {
  return OfOne(Domain::kAny, [=](Expr x) { return IsFloat(x.dtype()) ? Unary(primitive, x) : x; });
}
Strategy Logical(Op primitive) {
  return OfTwo(Domain::kAny,
               [=](Expr x, Expr y) { return Binary(primitive, Cast(x, Bool()), Cast(y, Bool())); });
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

// A real attribute in x's dtype. An integer dtype truncates it.
Expr Setting(const OpContext& op, std::string_view name, Expr x) {
  const Argument& number = op.Attribute(name);
  return std::holds_alternative<double>(number) ? Like(x, std::get<double>(number))
                                                : op.Number(number, x.dtype());
}

Expr Scale(const OpContext& op, Expr x) {
  const Expr scale = Setting(op, "scale", x);
  const Expr bias = Setting(op, "bias", x);
  return op.Get<bool>("bias_after_scale") ? scale * x + bias : scale * (x + bias);
}

Values Increment(const OpContext& op) {
  const Value x = op.Operand(0);
  op.RequireEqual(ir::Product(x.shape), 1, "needs exactly one element, got shape {}", x.shape);
  return OfOne(Domain::kNumber, [&](Expr e) { return e + Setting(op, "value", e); })(op);
}

Expr Dropout(const OpContext& op, Expr x) {
  const double dropped = op.Get<double>("dropout_prob");
  op.Require(dropped >= 0 && dropped <= 1, "dropout_prob must be in [0, 1], got {}", dropped);
  return op.Choice("dropout_implementation", {"downgrade_in_infer", "upscale_in_train"}) == 0
             ? x * (1 - dropped)
             : x;
}

Expr Unsigned(Expr x) { return Cast(x, UInt(8 * ByteSize(x.dtype()))); }

// Neighbouring fields add up, and each sum has room in a field of twice the width.
Expr CountOnes(Expr x) {
  const int bits = 8 * ByteSize(x.dtype());
  const auto repeated = [&](uint64_t byte) {
    return FromBits(x.context(), UInt(bits), ir::Wrap(UInt(bits), byte * 0x0101010101010101));
  };
  Expr count = Unsigned(x);
  count = count - ((count >> 1) & repeated(0x55));
  count = (count & repeated(0x33)) + ((count >> 2) & repeated(0x33));
  count = (count + (count >> 4)) & repeated(0x0f);
  return Cast(count * repeated(1) >> (bits - 8), x.dtype());
}

Expr CountLeadingZeros(Expr x) {
  Expr filled = Unsigned(x);
  for (int shift = 1; shift < 8 * ByteSize(x.dtype()); shift *= 2)
    filled = filled | (filled >> shift);
  return Cast(CountOnes(~filled), x.dtype());
}

Values Sum(const OpContext& op) {
  op.Require(op.operand_count() > 0, "needs at least one tensor");
  const Values terms = op.OperandsAlike(Domain::kNumber);
  for (const Value& term : terms) RequireSameShape(op, terms[0], term);
  // In groups, so that a long list is no deep expression.
  const auto add = [&](this const auto& self, std::span<const Value> some,
                       const Indices& i) -> Expr {
    if (some.size() == 1) return Widen(some[0](i));
    const Expr first = self(some.first((some.size() + 1) / 2), i);
    return first + self(some.last(some.size() / 2), i);
  };
  return {op.Compute(terms[0].shape,
                     [&](const Indices& i) { return Cast(add(terms, i), terms[0].dtype); })};
}

Expr IsClose(const OpContext& op, Expr x, Expr y) {
  if (!IsFloat(x.dtype()))
    return Equal(x, y) | IsClose(op, Cast(x, DType::kFloat64), Cast(y, DType::kFloat64));
  const Expr gap = Abs(x - y);
  const Expr close =
      Equal(x, y) |
      (IsFinite(gap) & (gap <= op.Get<double>("atol") + op.Get<double>("rtol") * Abs(y)));
  return op.Get<bool>("equal_nan") ? close | (IsNan(x) & IsNan(y)) : close;
}

Values AllClose(const OpContext& op) {
  const Value close = OfTwo(Domain::kAny, IsClose)(op)[0];
  const Value far = op.Reduce(Op::kOr, {}, close.shape,
                              [&](const Indices& i) { return Cast(~close(i), DType::kInt32); });
  return {op.Compute({}, [&](const Indices&) { return Equal(far({}), 0); })};
}

Values BceLoss(const OpContext& op) {
  const Values operands = op.OperandsAlike(Domain::kFloat);
  RequireSameShape(op, operands[0], operands[1]);
  return {op.Compute(operands[0].shape, [&](const Indices& i) {
    const Expr given = Widen(operands[0](i));
    const Expr x = op.Checked(given, (0 <= given) & (given <= 1), "the input must be in [0, 1]");
    const Expr label = Widen(operands[1](i));
    const Expr loss =
        (label - 1) * Larger(-100, Log1p(-x)) - label * Larger(-100, Unary(Op::kLog, x));
    return Cast(loss, operands[0].dtype);
  })};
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
  registry["clz"] = OfOne(kInteger, CountLeadingZeros);
  registry["popc"] = OfOne(kInteger, CountOnes);
  registry["relu6"] = OfOne(kNumber, [](const OpContext& op, Expr x) {
    return Binary(Op::kMin, Binary(Op::kMax, x, Like(x, 0)), Setting(op, "threshold", x));
  });
  registry["scale"] = OfOne(kNumber, Scale);
  registry["increment"] = Increment;
  registry["dropout_infer"] = OfOne(kFloat, Dropout);
  registry["sum"] = Sum;
  registry["isclose"] = OfTwo(kAny, IsClose);
  registry["allclose"] = AllClose;
  registry["bce_loss"] = BceLoss;
  registry["relu_grad"] =
      OfTwo(kNumber, [](Expr dout, Expr x) { return Select(0 < x, dout, Like(x, 0)); });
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
