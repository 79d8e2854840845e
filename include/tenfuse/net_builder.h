#pragma once

#include <tenfuse/program.h>
#include <tenfuse/variable.h>

#include <functional>
#include <string_view>

// The operators of one input, and of two that broadcast: X(C++ name, name).
// clang-format off
#define TENFUSE_UNARY_OPERATORS(X)                                                             \
  X(Sqrt, "sqrt") X(Rsqrt, "rsqrt") X(Reciprocal, "reciprocal") X(Exp, "exp") X(Log, "log")    \
  X(Erf, "erf") X(Tanh, "tanh") X(Sin, "sin") X(Cos, "cos")                                    \
  X(Floor, "floor") X(Ceil, "ceil") X(Trunc, "trunc") X(Round, "round")                        \
  X(Identity, "identity") X(Negative, "negative") X(Abs, "abs") X(Sign, "sign")                \
  X(Relu, "relu") X(Sigmoid, "sigmoid") X(Silu, "silu")                                        \
  X(IsNan, "is_nan") X(IsInf, "is_inf") X(IsFinite, "is_finite")                               \
  X(LogicalNot, "logical_not") X(BitwiseNot, "bitwise_not")

#define TENFUSE_BINARY_OPERATORS(X)                                                            \
  X(Add, "add") X(Subtract, "subtract") X(Multiply, "multiply") X(Divide, "divide")            \
  X(FloorDivide, "floor_divide") X(Mod, "mod") X(Pow, "pow") X(Max, "max") X(Min, "min")       \
  X(Equal, "equal") X(NotEqual, "not_equal") X(LessThan, "less_than")                          \
  X(LessEqual, "less_equal") X(GreaterThan, "greater_than") X(GreaterEqual, "greater_equal")   \
  X(LogicalAnd, "logical_and") X(LogicalOr, "logical_or") X(LogicalXor, "logical_xor")         \
  X(BitwiseAnd, "bitwise_and") X(BitwiseOr, "bitwise_or") X(BitwiseXor, "bitwise_xor")         \
  X(LeftShift, "left_shift") X(RightShift, "right_shift")                                      \
  X(LogicalRightShift, "logical_right_shift")

#define TENFUSE_REDUCTION_OPERATORS(X)                                                         \
  X(ReduceSum, "reduce_sum") X(ReduceProd, "reduce_prod") X(ReduceMean, "reduce_mean")         \
  X(ReduceMax, "reduce_max") X(ReduceMin, "reduce_min") X(ReduceAll, "reduce_all")             \
  X(ReduceAny, "reduce_any")

#define TENFUSE_TRACED_REDUCTIONS(X)                                                           \
  X(SumOver, "sum_over") X(ProdOver, "prod_over") X(MaxOver, "max_over") X(MinOver, "min_over")
// clang-format on

namespace tenfuse {

// Builds a Program, one operator at a time. docs/operators.md gives their meanings.
// An operator that throws leaves the builder as it was. Copies of a builder share its graph, and
// only one thread may use them at a time.
class NetBuilder {
 public:
  using Axes = std::vector<int64_t>;
  using Variables = std::vector<Variable>;
  using Term = std::function<Operand(const Variable&)>;

  explicit NetBuilder(std::string name = "program");

  Program Build(const Variables& outputs) const;
  // The outputs are the results that nothing consumes.
  Program Build() const;

  // A size is an integer, a name, or -1 for a new symbol.
  Variable CreateInput(DType dtype, const Shape& shape, const std::string& name = "");
  // The elements are copied.
  Variable Constant(const Tensor& value, const std::string& name = "");
  Variable FillConstant(const Shape& shape, const Operand& value, const std::string& name = "",
                        std::optional<DType> dtype = {});
  Variable Arange(const Operand& start, const Operand& stop, const Operand& step, DType dtype);

#define TENFUSE_DECLARE(Method, name) Variable Method(const Operand& x);
  TENFUSE_UNARY_OPERATORS(TENFUSE_DECLARE)
#undef TENFUSE_DECLARE
#define TENFUSE_DECLARE(Method, name) \
  Variable Method(const Operand& x, const Operand& y, int64_t axis = -1);
  TENFUSE_BINARY_OPERATORS(TENFUSE_DECLARE)
#undef TENFUSE_DECLARE
  Variable Remainder(const Operand& x, const Operand& y, int64_t axis = -1) {
    return Mod(x, y, axis);
  }
  Variable Gelu(const Variable& x, bool approximate = false);
  Variable Clip(const Variable& x, const std::optional<Operand>& min = {},
                const std::optional<Operand>& max = {});
  Variable Cast(const Operand& x, DType dtype);
  Variable Select(const Operand& condition, const Operand& true_value, const Operand& false_value);

#define TENFUSE_DECLARE(Method, name) \
  Variable Method(const Variable& x, const Axes& axes = {}, bool keepdim = false);
  TENFUSE_REDUCTION_OPERATORS(TENFUSE_DECLARE)
#undef TENFUSE_DECLARE
  Variable Softmax(const Variable& x, const Axes& axes = {-1});
  Variable LogSoftmax(const Variable& x, int64_t axis = -1);
  Variable LayerNorm(const Variable& x, const std::optional<Variable>& scale = {},
                     const std::optional<Variable>& bias = {}, double epsilon = 1e-5,
                     int64_t begin_norm_axis = -1);
  Variable RmsNorm(const Variable& x, const std::optional<Variable>& scale = {},
                   double epsilon = 1e-5, int64_t begin_norm_axis = -1);
  Variable ClipByNorm(const Variable& x, double max_norm);

  Variable Reshape(const Variable& x, const Shape& shape);
  Variable Squeeze(const Variable& x, const Axes& axes = {});
  Variable ExpandDims(const Variable& x, const Axes& axes);
  Variable Transpose(const Variable& x, const Axes& axes);
  Variable Reverse(const Variable& x, const Axes& axes);
  Variable Flip(const Variable& x, const Axes& axes) { return Reverse(x, axes); }
  Variable BroadcastTo(const Variable& x, const Shape& out_shape,
                       const std::optional<Axes>& broadcast_axes = {});
  Variable Concat(const Variables& xs, int64_t axis = 0);
  Variables Split(const Variable& x, const Shape& num_or_sections, int64_t axis = 0);
  Variable Tril(const Variable& x, const Size& diagonal = 0);
  Variable Triu(const Variable& x, const Size& diagonal = 0);

  Variable Slice(const Variable& x, const Axes& axes, const Shape& starts, const Shape& ends,
                 const Axes& infer_flags = {}, const Axes& strides = {},
                 const Axes& decrease_axis = {});
  Variable Gather(const Variable& x, const Operand& index, int64_t axis = 0);
  Variable TakeAlongAxis(const Variable& x, const Variable& indices, int64_t axis);

  // A tensor whose element at each index is body(index). The body is called once, to trace it.
  Variable Compute(const Shape& shape, const std::function<Operand(const Variables&)>& body,
                   const std::string& name = "");
  Variable Element(const Variable& x, const std::vector<Operand>& indices);
  bool IsTracing() const;
#define TENFUSE_DECLARE(Method, name) Variable Method(const Operand& extent, const Term& body);
  TENFUSE_TRACED_REDUCTIONS(TENFUSE_DECLARE)
#undef TENFUSE_DECLARE

 private:
  friend class Variable;
  explicit NetBuilder(std::shared_ptr<BuilderState> state) : state_(std::move(state)) {}
  Variable ReduceOver(const std::string& name, const Operand& extent, const Term& body);

  std::shared_ptr<BuilderState> state_;
};

template <typename... Indices>
Variable Variable::operator()(const Indices&... indices) const {
  return builder().Element(*this, {Operand(indices)...});
}

// Each operator is the builder's method of the same meaning.
#define TENFUSE_OPERATOR(symbol, Method)                                 \
  inline Variable operator symbol(const Variable& x, const Operand& y) { \
    return x.builder().Method(x, y);                                     \
  }                                                                      \
  template <typename T>                                                  \
    requires std::is_arithmetic_v<T> || std::same_as<T, Size>            \
  Variable operator symbol(const T& x, const Variable& y) {              \
    return y.builder().Method(x, y);                                     \
  }
TENFUSE_OPERATOR(+, Add)
TENFUSE_OPERATOR(-, Subtract)
TENFUSE_OPERATOR(*, Multiply)
TENFUSE_OPERATOR(/, Divide)
TENFUSE_OPERATOR(%, Mod)
TENFUSE_OPERATOR(&, BitwiseAnd)
TENFUSE_OPERATOR(|, BitwiseOr)
TENFUSE_OPERATOR(^, BitwiseXor)
TENFUSE_OPERATOR(<<, LeftShift)
TENFUSE_OPERATOR(>>, RightShift)
TENFUSE_OPERATOR(==, Equal)
TENFUSE_OPERATOR(!=, NotEqual)
TENFUSE_OPERATOR(<, LessThan)
TENFUSE_OPERATOR(<=, LessEqual)
TENFUSE_OPERATOR(>, GreaterThan)
TENFUSE_OPERATOR(>=, GreaterEqual)
#undef TENFUSE_OPERATOR
inline Variable operator-(const Variable& x) { return x.builder().Negative(x); }
inline Variable operator~(const Variable& x) { return x.builder().BitwiseNot(x); }

}  // namespace tenfuse
