#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/context.h"
#include "ir/scalar.h"

namespace tenfuse::ir {

// A scalar expression. Constructors fold constants and apply only identities that are exact.
class Expr {
 public:
  Expr() = default;
  explicit Expr(const Node* node) : node_(node) {}
  Expr(Context& context, Index index) : node_(index.NodeIn(context)) {}

  const Node* node() const { return node_; }
  const Node* operator->() const { return node_; }
  explicit operator bool() const { return node_ != nullptr; }
  friend bool operator==(const Expr&, const Expr&) = default;

  Op op() const { return node_->op; }
  DType dtype() const { return node_->dtype; }
  Context& context() const { return *node_->context; }
  Expr operand(size_t i) const { return Expr(node_->operands[i]); }
  Index AsIndex() const { return Index::Of(node_); }

  bool Is(Op op) const { return node_->op == op; }
  // True for the constant of exactly this value, so -0.0 is not 0.0.
  bool IsConstant(double value) const;
  bool Uses(Index var) const { return node_->Uses(var.id()); }
  bool Reads(const Buffer* buffer) const { return node_->Uses(~buffer->id); }

  // Of a load.
  Expr guard() const { return operand(0); }
  Indices indices() const;
  // True once the indices have become one row-major offset.
  bool IsFlat() const { return node_->value != 0; }
  Index offset() const { return operand(1).AsIndex(); }

 private:
  const Node* node_ = nullptr;
};

Expr FromBits(Context& context, DType dtype, Bits bits);
Expr Constant(Context& context, DType dtype, long double value);
inline Expr Like(Expr e, long double value) { return Constant(e.context(), e.dtype(), value); }
inline Expr True(Context& context) { return FromBits(context, Bool(), 1); }

Expr Load(const Buffer* buffer, std::span<const Index> indices, Expr guard = {});
Expr FlatLoad(const Buffer* buffer, Index offset, Expr guard = {});
Expr Reduce(Op combine, Index var, Expr body);
Expr Check(Expr result, Expr ok, int message, Expr shown, Expr bound);
Expr After(Expr check, Expr result);

Expr NonNegative(Context& context, Index e);
inline Expr IsLess(Context& context, Index a, Index b) { return NonNegative(context, b - a - 1); }

Expr Shuffle(Expr value, Index source);

Expr Cast(Expr e, DType dtype);
Expr Bitcast(Expr e, DType dtype);
Expr Select(Expr condition, Expr if_true, Expr if_false);
Expr Fma(Expr a, Expr b, Expr c);
// A 16-bit float operand is computed on in float32, and the result rounded back.
Expr Unary(Op op, Expr a);
Expr Binary(Op op, Expr a, Expr b);

// float32 for the 16-bit floats, else the dtype itself.
inline DType ComputeType(DType dtype) { return IsHalf(dtype) ? DType::kFloat32 : dtype; }
inline Expr Widen(Expr e) { return Cast(e, ComputeType(e.dtype())); }

// `like` with other operands.
Expr Rebuild(Expr like, std::span<const Expr> operands);

#define TENFUSE_BINARY(name, op)                                           \
  inline Expr name(Expr a, Expr b) { return Binary(op, a, b); }            \
  inline Expr name(Expr a, double b) { return Binary(op, a, Like(a, b)); } \
  inline Expr name(double a, Expr b) { return Binary(op, Like(b, a), b); }
TENFUSE_BINARY(operator+, Op::kAdd)
TENFUSE_BINARY(operator-, Op::kSub)
TENFUSE_BINARY(operator*, Op::kMul)
TENFUSE_BINARY(operator/, Op::kDiv)
TENFUSE_BINARY(operator&, Op::kAnd)
TENFUSE_BINARY(operator|, Op::kOr)
TENFUSE_BINARY(operator^, Op::kXor)
TENFUSE_BINARY(operator<<, Op::kShiftLeft)
TENFUSE_BINARY(operator>>, Op::kShiftRight)
TENFUSE_BINARY(operator<, Op::kLess)
TENFUSE_BINARY(operator<=, Op::kLessEqual)
TENFUSE_BINARY(Equal, Op::kEqual)
TENFUSE_BINARY(Larger, Op::kLarger)
TENFUSE_BINARY(Smaller, Op::kSmaller)
#undef TENFUSE_BINARY

inline Expr operator-(Expr a) { return Unary(Op::kNeg, a); }
inline Expr operator~(Expr a) { return Unary(Op::kNot, a); }
inline Expr Abs(Expr a) { return Unary(Op::kAbs, a); }
inline Expr IsNan(Expr a) { return ~Equal(a, a); }
// The magnitude must not have its sign bit set.
Expr CopySign(Expr magnitude, Expr sign);

// log(1 + x), accurate near 0.
Expr Log1p(Expr x);
// Binary, or the formula for kLogAddExp.
Expr Combine(Op op, Expr a, Expr b);

}  // namespace tenfuse::ir
