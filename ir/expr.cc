#include "ir/expr.h"

#include <array>
#include <cmath>

#include "ir/prover.h"
#include "support/check.h"

namespace tenfuse::ir {
namespace {

Expr Make(Op op, DType dtype, std::initializer_list<Expr> operands, int64_t value = 0) {
  const Expr first = *operands.begin();
  Node node{.op = op, .dtype = dtype, .value = value};
  std::array<Bits, 4> constants{};
  bool foldable = op >= Op::kCast;
  for (const Expr operand : operands) {
    foldable = foldable && operand.Is(Op::kConst);
    constants[node.operands.size()] = operand->value;
    node.operands.push_back(operand.node());
  }
  if (!foldable) return Expr(first.context().Intern(std::move(node)));
  return FromBits(first.context(), dtype, Evaluate(op, dtype, first.dtype(), constants));
}

Expr MakeLoad(const Buffer* buffer, std::span<const Index> indices, std::span<const Index> extents,
              Expr guard, bool flat) {
  Context& context = *buffer->context;
  const bool needed =
      guard && !guard.IsConstant(1) && !std::ranges::equal(indices, extents, ProvesInRange);
  Node node{.op = Op::kLoad, .dtype = buffer->dtype, .value = flat, .buffer = buffer};
  node.operands.push_back((needed ? guard : True(context)).node());
  for (const Index index : indices) node.operands.push_back(index.NodeIn(context));
  if (needed && guard.IsConstant(0)) return FromBits(context, buffer->dtype, 0);
  return Expr(context.Intern(std::move(node)));
}

bool HasExactReciprocal(Expr e) {
  if (!e.Is(Op::kConst)) return false;
  int exponent = 0;
  const long double fraction = std::frexp(ToReal(e.dtype(), e->value), &exponent);
  return std::fabs(fraction) == 0.5 && std::abs(exponent) < 100;
}

// x + 0, x * 0 and x - x stay as they are for floats: they matter for -0, infinity and NaN.
Expr Simplify(Op op, Expr a, Expr b) {
  const bool is_float = IsFloat(a.dtype());
  const bool is_bool = a.dtype() == Bool();
  switch (op) {
    case Op::kAdd: return b.IsConstant(-0.0) ? a : Expr();
    case Op::kSub: return b.IsConstant(0) ? a : Expr();
    case Op::kMul: return b.IsConstant(1) ? a : Expr();
    case Op::kDiv:
      if (b.IsConstant(1)) return a;
      return is_float && !a.Is(Op::kConst) && HasExactReciprocal(b) ? a * (1 / b) : Expr();
    case Op::kAnd:
    case Op::kOr:
      if (a == b) return a;
      if (b.IsConstant(0)) return op == Op::kAnd ? b : a;
      if (is_bool && b.IsConstant(1)) return op == Op::kAnd ? a : b;
      return {};
    case Op::kEqual: return a == b && !is_float ? True(a.context()) : Expr();
    default: return {};
  }
}

bool Commutes(Op op) {
  return op == Op::kAdd || op == Op::kMul || op == Op::kAnd || op == Op::kOr || op == Op::kXor ||
         op == Op::kMax || op == Op::kMin || op == Op::kEqual;
}

Index RebuildIndex(Expr like, std::span<const Expr> operands) {
  const Index a = operands.front().AsIndex();
  const Index b = operands.back().AsIndex();
  switch (like.op()) {
    case Op::kVar: return like.context().Var(like.AsIndex().id(), a);
    case Op::kQuotient: return a / b;
    case Op::kRemainder: return a % b;
    case Op::kLeast: return Min(a, b);
    case Op::kGreatest: return Max(a, b);
    case Op::kBroadcast: return BroadcastSize(a, b);
    case Op::kStep: return BroadcastStep(a);
    case Op::kPowerOfTwo: return PowerOfTwoAtLeast(a);
    default: break;
  }
  Index result = like.Is(Op::kSum) ? like->value : 1;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Index operand = operands[i].AsIndex();
    result = like.Is(Op::kSum) ? result + operand * like->coefficients[i] : result * operand;
  }
  return result;
}

}  // namespace

bool Expr::IsConstant(double value) const {
  return Is(Op::kConst) && node_->value == FromReal(dtype(), value);
}

Indices Expr::indices() const {
  Indices indices;
  for (size_t i = 1; i < node_->operands.size(); ++i) indices.push_back(operand(i).AsIndex());
  return indices;
}

Expr FromBits(Context& context, DType dtype, Bits bits) {
  return Expr(context.Intern({.op = Op::kConst, .dtype = dtype, .value = bits}));
}

Expr Constant(Context& context, DType dtype, long double value) {
  return FromBits(context, dtype, FromReal(dtype, value));
}

Expr Load(const Buffer* buffer, std::span<const Index> indices, Expr guard) {
  Ensure(indices.size() == buffer->shape.size(), "a load has one index for each axis");
  return MakeLoad(buffer, indices, buffer->shape, guard, false);
}

Expr FlatLoad(const Buffer* buffer, Index offset, Expr guard) {
  return MakeLoad(buffer, std::array{offset}, std::array{Product(buffer->shape)}, guard, true);
}

Expr Reduce(Op combine, Index var, Expr body) {
  return Make(Op::kReduce, body.dtype(), {Expr(var.node()), body}, static_cast<int64_t>(combine));
}

Expr Check(Expr result, Expr ok, int message, Expr shown, Expr bound) {
  if (ok.IsConstant(1)) return result;
  return Make(Op::kCheck, result.dtype(), {result, ok, shown, bound}, message);
}

Expr After(Expr check, Expr result) {
  return check.Is(Op::kCheck) ? Make(Op::kAfter, result.dtype(), {check, result}) : result;
}

Expr NonNegative(Context& context, Index e) {
  if (ProvesNonNegative(e)) return True(context);
  if (ProvesAtMost(e, -1)) return FromBits(context, Bool(), 0);
  return Make(Op::kNonNegative, Bool(), {Expr(context, e)});
}

Expr Shuffle(Expr value, Index source) {
  return Make(Op::kShuffle, value.dtype(), {value, Expr(value.context(), source)});
}

Expr Cast(Expr e, DType dtype) {
  if (e.dtype() == dtype) return e;
  if (IsHalf(e.dtype()) && dtype != DType::kFloat32) return Cast(Widen(e), dtype);
  if (dtype == Bool()) return ~Equal(e, 0);
  // Widening a float loses nothing, so narrowing it back gives the original.
  const bool undoes = e.Is(Op::kCast) && e.operand(0).dtype() == dtype && IsFloat(dtype) &&
                      IsFloat(e.dtype()) && ByteSize(e.dtype()) > ByteSize(dtype);
  return undoes ? e.operand(0) : Make(Op::kCast, dtype, {e});
}

Expr Bitcast(Expr e, DType dtype) {
  if (e.Is(Op::kBitcast)) e = e.operand(0);
  return e.dtype() == dtype ? e : Make(Op::kBitcast, dtype, {e});
}

Expr Select(Expr condition, Expr if_true, Expr if_false) {
  Ensure(if_true.dtype() == if_false.dtype(), "both branches have one dtype");
  if (condition.Is(Op::kConst)) return condition->value != 0 ? if_true : if_false;
  if (if_true == if_false) return if_true;
  return Make(Op::kSelect, if_true.dtype(), {condition, if_true, if_false});
}

Expr Fma(Expr a, Expr b, Expr c) { return Make(Op::kFma, a.dtype(), {a, b, c}); }

Expr Unary(Op op, Expr a) {
  if (IsHalf(a.dtype())) return Cast(Unary(op, Widen(a)), a.dtype());
  if ((op == Op::kNeg || op == Op::kNot) && a.Is(op)) return a.operand(0);
  if (op == Op::kNot && a.Is(Op::kNonNegative)) {
    return NonNegative(a.context(), -a.operand(0).AsIndex() - 1);
  }
  return Make(op, a.dtype(), {a});
}

Expr Binary(Op op, Expr a, Expr b) {
  Ensure(a.dtype() == b.dtype(), "both operands have one dtype");
  const DType dtype = IsComparison(op) ? Bool() : a.dtype();
  if (IsHalf(a.dtype())) return Cast(Binary(op, Widen(a), Widen(b)), dtype);
  const auto order = [](Expr e) { return std::pair(e.Is(Op::kConst), e->serial); };
  if (Commutes(op) && order(b) < order(a)) std::swap(a, b);
  const Expr simpler = Simplify(op, a, b);
  return simpler ? simpler : Make(op, dtype, {a, b});
}

Expr CopySign(Expr magnitude, Expr sign) {
  const DType bits = UInt(8 * ByteSize(sign.dtype()));
  const Expr sign_bit = Bitcast(sign, bits) & Bitcast(Like(sign, -0.0), bits);
  return Bitcast(Bitcast(magnitude, bits) | sign_bit, sign.dtype());
}

// What rounding took from 1 + x comes back through the logarithm's slope.
Expr Log1p(Expr x) {
  const Expr u = x + 1;
  const Expr log = Unary(Op::kLog, u);
  return Select(Equal(u, 1), x, Select(Abs(log) < 16, log + (x - (u - 1)) / u, log));
}

Expr Combine(Op op, Expr a, Expr b) {
  if (op != Op::kLogAddExp) return Binary(op, a, b);
  // Equal infinities have no difference.
  const Expr gap = Select(Equal(a, b), Like(a, 0), Abs(a - b));
  return Larger(a, b) + Log1p(Unary(Op::kExpOfNonPositive, -gap));
}

Expr Rebuild(Expr like, std::span<const Expr> operands) {
  if (IsAlgebra(like.op())) return {like.context(), RebuildIndex(like, operands)};
  const Expr a = operands[0];
  switch (like.op()) {
    case Op::kLoad: {
      Indices indices;
      for (const Expr index : operands.subspan(1)) indices.push_back(index.AsIndex());
      return like.IsFlat() ? FlatLoad(like->buffer, indices[0], a) : Load(like->buffer, indices, a);
    }
    case Op::kReduce: return Reduce(static_cast<Op>(like->value), a.AsIndex(), operands[1]);
    case Op::kCheck:
      return Check(a, operands[1], static_cast<int>(like->value), operands[2], operands[3]);
    case Op::kAfter: return After(a, operands[1]);
    case Op::kNonNegative: return NonNegative(like.context(), a.AsIndex());
    case Op::kShuffle: return Shuffle(a, operands[1].AsIndex());
    case Op::kCast: return Cast(a, like.dtype());
    case Op::kBitcast: return Bitcast(a, like.dtype());
    case Op::kSelect: return Select(a, operands[1], operands[2]);
    case Op::kFma: return Fma(a, operands[1], operands[2]);
    default: return operands.size() == 1 ? Unary(like.op(), a) : Binary(like.op(), a, operands[1]);
  }
}

}  // namespace tenfuse::ir
