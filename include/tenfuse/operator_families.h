#pragma once

// Operators that share a signature: X(C++ name, name, description).
// clang-format off
#define TENFUSE_UNARY_OPERATORS(X) \
  X(Sqrt, "sqrt", "Floats only. As in C.") \
  X(Rsqrt, "rsqrt", "Floats only. 1 / sqrt(x).") \
  X(Cbrt, "cbrt", "Floats only. As in C.") \
  X(Reciprocal, "reciprocal", "Floats only. 1 / x.") \
  X(Exp, "exp", "Floats only. As in C.") \
  X(Expm1, "expm1", "Floats only. As in C.") \
  X(Log, "log", "Floats only. As in C.") \
  X(Log1p, "log1p", "Floats only. As in C.") \
  X(Log2, "log2", "Floats only. As in C.") \
  X(Log10, "log10", "Floats only. As in C.") \
  X(Erf, "erf", "Floats only. As in C.") \
  X(Sin, "sin", "Floats only. As in C.") \
  X(Cos, "cos", "Floats only. As in C.") \
  X(Tan, "tan", "Floats only. As in C.") \
  X(Asin, "asin", "Floats only. As in C.") \
  X(Acos, "acos", "Floats only. As in C.") \
  X(Atan, "atan", "Floats only. As in C.") \
  X(Sinh, "sinh", "Floats only. As in C.") \
  X(Cosh, "cosh", "Floats only. As in C.") \
  X(Tanh, "tanh", "Floats only. As in C.") \
  X(Asinh, "asinh", "Floats only. As in C.") \
  X(Acosh, "acosh", "Floats only. As in C.") \
  X(Atanh, "atanh", "Floats only. As in C.") \
  X(Sigmoid, "sigmoid", "Floats only. 1 / (1 + exp(-x)).") \
  X(Silu, "silu", "Floats only. x * sigmoid(x).") \
  X(Floor, "floor", "Integers pass through.") \
  X(Ceil, "ceil", "Integers pass through.") \
  X(Trunc, "trunc", "Integers pass through.") \
  X(Round, "round", "Halves go to even. Integers pass through.") \
  X(Identity, "identity", "x.") \
  X(Negative, "negative", "-x.") \
  X(Abs, "abs", "The magnitude.") \
  X(Sign, "sign", "-1, 0 or 1, and NaN for NaN.") \
  X(Relu, "relu", "max(x, 0).") \
  X(IsNan, "is_nan", "Gives bool. Takes sparse rows too.") \
  X(IsInf, "is_inf", "Gives bool. Takes sparse rows too.") \
  X(IsFinite, "is_finite", "Gives bool. Takes sparse rows too.") \
  X(LogicalNot, "logical_not", "Any dtype. Gives bool.") \
  X(BitwiseNot, "bitwise_not", "Integers or bool.") \
  X(Clz, "clz", "Leading zeros, in the integer dtype's own width.") \
  X(Popc, "popc", "Set bits, in the integer dtype's own width.")

#define TENFUSE_BINARY_OPERATORS(X) \
  X(Add, "add", "x + y.") \
  X(Subtract, "subtract", "x - y.") \
  X(Multiply, "multiply", "x * y.") \
  X(Divide, "divide", "Integers truncate, and a zero integer divisor fails the call.") \
  X(FloorDivide, "floor_divide", "As Python's `//`.") \
  X(Mod, "mod", "As Python's `%`: the result has the divisor's sign.") \
  X(Pow, "pow", "Exact for integers, where a negative exponent gives 0 unless x is 1 or -1.") \
  X(Atan2, "atan2", "Floats only. As in C: x is the numerator.") \
  X(Max, "max", "NaN wins, and +0 is above -0.") \
  X(Min, "min", "NaN wins, and +0 is above -0.") \
  X(Equal, "equal", "Gives bool.") \
  X(NotEqual, "not_equal", "Gives bool.") \
  X(LessThan, "less_than", "Gives bool.") \
  X(LessEqual, "less_equal", "Gives bool.") \
  X(GreaterThan, "greater_than", "Gives bool.") \
  X(GreaterEqual, "greater_equal", "Gives bool.") \
  X(LogicalAnd, "logical_and", "Any dtype, with nonzero as true. Gives bool.") \
  X(LogicalOr, "logical_or", "Any dtype, with nonzero as true. Gives bool.") \
  X(LogicalXor, "logical_xor", "Any dtype, with nonzero as true. Gives bool.") \
  X(BitwiseAnd, "bitwise_and", "Integers or bool.") \
  X(BitwiseOr, "bitwise_or", "Integers or bool.") \
  X(BitwiseXor, "bitwise_xor", "Integers or bool.") \
  X(LeftShift, "left_shift", "A count outside the width shifts every bit out.") \
  X(RightShift, "right_shift", "Copies the sign bit of signed dtypes.") \
  X(LogicalRightShift, "logical_right_shift", "Fills with zeros.")

#define TENFUSE_REDUCTION_OPERATORS(X) \
  X(ReduceSum, "reduce_sum", "Keeps the dtype. The sum of nothing is 0.") \
  X(ReduceProd, "reduce_prod", "Keeps the dtype. The product of nothing is 1.") \
  X(ReduceMean, "reduce_mean", "Floats only. The mean of nothing is NaN.") \
  X(ReduceMax, "reduce_max", "NaN wins. No elements is an error.") \
  X(ReduceMin, "reduce_min", "NaN wins. No elements is an error.") \
  X(ReduceAll, "reduce_all", "Takes bool. True for no elements.") \
  X(ReduceAny, "reduce_any", "Takes bool. False for no elements.")

#define TENFUSE_TRACED_REDUCTIONS(X) \
  X(SumOver, "sum_over", "Inside a compute body: the sum of body(r) for r below extent.") \
  X(ProdOver, "prod_over", "Inside a compute body: the product of body(r) for r below extent.") \
  X(MaxOver, "max_over", "Inside a compute body: the maximum of body(r) for r below extent.") \
  X(MinOver, "min_over", "Inside a compute body: the minimum of body(r) for r below extent.")
// clang-format on
