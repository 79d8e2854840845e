#include "frontend/importing/activations.h"
#include "frontend/paddle/operators.h"

namespace tenfuse::paddle {
namespace {

using B = NetBuilder;
using X = const Variable&;
using BinaryMethod = Variable (B::*)(const Operand&, const Operand&, int64_t);

Operator Unary(std::string_view names, Variable (B::*method)(const Operand&),
               std::string_view arithmetic = "") {
  return {names, "X", [=](Node& n) { return (n.b.*method)(n["X"]); }, arithmetic};
}

Results Combine(Node& n, BinaryMethod method) {
  const int64_t axis = n.Int("axis", -1);
  const Variables x = axis == -1 ? Aligned({n["X"], n["Y"]}) : Variables{n["X"], n["Y"]};
  return (n.b.*method)(x[0], x[1], Rank(x[0]) == Rank(x[1]) ? -1 : axis);
}

Operator Binary(std::string_view names, BinaryMethod method, std::string_view arithmetic = "") {
  return {names, "X|X1 Y|X2", [=](Node& n) { return Combine(n, method); }, arithmetic};
}

// A formula of several steps, which rounds once.
Operator Activation(std::string_view names, Variable (*formula)(Node&, X),
                    std::string_view arguments = "X") {
  return {names, arguments, [=](Node& n) {
            const DType dtype = n["X"].dtype();
            return As(formula(n, As(n["X"], Wide(dtype))), dtype);
          }};
}

Results Scale(Node& n) {
  const Variable x = n["X"];
  const bool bias_last = n.Flag("bias_after_scale", true);
  if (n.IsTensor("scale") && !n.ValueOf("scale").constant) {
    const Variable scale = n.Number("scale", x.dtype());
    const Variable bias = n.Number("bias", x.dtype());
    return bias_last ? x * scale + bias : (x + bias) * scale;
  }
  const Variable y = n.b.Scale(x, n.Real("scale"), n.Real("bias"), bias_last);
  const std::optional<Fractions> sizes = n.ValueOf("X").fractions;
  const std::optional<Integers> shape = ConstantsOf(x.shape());
  if (!sizes || !shape || (x.dtype() != Int(32) && x.dtype() != Int(64))) return y;
  // This is how Paddle spells arithmetic between a size and a number.
  const Size scale = n.OneSize("scale");
  const Size bias = n.OneSize("bias") * (bias_last ? 1 : scale);
  Shape scaled;
  for (const Size& size : sizes->numerators) scaled.push_back(size * scale + bias);
  return OfSizes(n.b, x.dtype(), *shape, scaled);
}

Results Clip(Node& n) {
  const DType dtype = n["X"].dtype();
  return n.b.Min(n.b.Max(n["X"], n.Number("min", dtype)), n.Number("max", dtype));
}

Results Cast(Node& n) {
  n.Ignore({"in_dtype"});
  return As(n["X"], n.Type("dtype"));
}

Results Round(Node& n) {
  if (n.Int("decimals", 0) != 0) Fail("decimals other than 0 are not supported");
  return n.b.Round(n["X"]);
}

Results LeftShift(Node& n) {
  n.Ignore({"is_arithmetic"});
  return Combine(n, &B::LeftShift);
}

Results RightShift(Node& n) {
  return Combine(n, n.Flag("is_arithmetic", true) ? &B::RightShift : &B::LogicalRightShift);
}

Results Where(Node& n) {
  const Variables x = Aligned({n["Condition"], n["X"], n["Y"]});
  return n.b.Select(x[0], x[1], x[2]);
}

Results MaskedFill(Node& n) {
  return n.b.Select(n["mask"], As(n["value"], n["x"].dtype()), n["x"]);
}

Operator Closeness(std::string_view name,
                   Variable (B::*method)(const Operand&, const Operand&, double, double, bool)) {
  return {name, "Input Other rtol|Rtol atol|Atol", [=](Node& n) {
            return (n.b.*method)(n["Input"], n["Other"], n.Real("rtol"), n.Real("atol"),
                                 n.Flag("equal_nan"));
          }};
}

Results Dropout(Node& n) {
  n.Ignore({"Seed", "seed", "fix_seed"});
  if (!n.Flag("is_test") && n.Real("p") != 0) Fail("training mode is not supported");
  return n.b.DropoutInfer(n["X"], n.Real("p"), n.Text("mode", "downgrade_in_infer"));
}

Variable HardSwish(Node& n, X x) {
  const double scale = n.Real("scale", 6);
  if (n.Real("threshold", 6) != scale) Fail("threshold and scale must be equal");
  return x * HardSigmoid(x, 1 / scale, n.Real("offset", 3) / scale);
}

Variable SoftplusOf(Node& n, X x) {
  const double beta = n.Real("beta", 1);
  return n.b.Select(x * beta > n.Real("threshold", 20), x, Softplus(x * beta) / beta);
}

Variable PRelu(Node& n, X x) {
  const Variable slope = As(n["Alpha"], x.dtype());
  const std::string mode = n.Text("mode");
  const int64_t channels = n.Text("data_format", "NCHW").ends_with('C') ? -1 : 1;
  if (mode == "element") return LeakyRelu(x, slope);
  if (mode != "all" && mode != "channel") Fail("mode '{}' is not supported", mode);
  return LeakyRelu(x, mode == "all" ? Scalar(slope) : Along(slope, channels, Rank(x)));
}

}  // namespace

void AddPointwise(Table& table) {
  Add(table, Folding::kComputes,
      {
          Unary("abs", &B::Abs, "Abs"),
          Unary("acos", &B::Acos),
          Unary("acosh", &B::Acosh),
          Unary("asin", &B::Asin),
          Unary("asinh", &B::Asinh),
          Unary("atan", &B::Atan),
          Unary("atanh", &B::Atanh),
          Unary("bitwise_not", &B::BitwiseNot),
          Unary("ceil", &B::Ceil, "Ceil"),
          Unary("cos", &B::Cos),
          Unary("cosh", &B::Cosh),
          Unary("erf", &B::Erf),
          Unary("exp", &B::Exp),
          Unary("expm1", &B::Expm1),
          Unary("floor", &B::Floor, "Floor"),
          Unary("isfinite|isfinite_v2", &B::IsFinite),
          Unary("isinf|isinf_v2", &B::IsInf),
          Unary("isnan|isnan_v2", &B::IsNan),
          Unary("log", &B::Log),
          Unary("log10", &B::Log10),
          Unary("log1p", &B::Log1p),
          Unary("log2", &B::Log2),
          Unary("logical_not", &B::LogicalNot),
          Unary("reciprocal", &B::Reciprocal),
          Unary("relu", &B::Relu),
          Unary("rsqrt", &B::Rsqrt),
          Unary("sigmoid", &B::Sigmoid),
          Unary("sign", &B::Sign),
          Unary("silu", &B::Silu),
          Unary("sin", &B::Sin),
          Unary("sinh", &B::Sinh),
          Unary("sqrt", &B::Sqrt),
          Unary("tan", &B::Tan),
          Unary("tanh", &B::Tanh),
          Unary("trunc", &B::Trunc),

          Binary("add|elementwise_add", &B::Add, "Add"),
          Binary("atan2", &B::Atan2),
          Binary("bitwise_and", &B::BitwiseAnd),
          Binary("bitwise_or", &B::BitwiseOr),
          Binary("bitwise_xor", &B::BitwiseXor),
          Binary("divide|elementwise_div", &B::Divide, "Div"),
          Binary("elementwise_pow", &B::Pow),
          Binary("equal", &B::Equal, "Equal"),
          Binary("floor_divide|elementwise_floordiv", &B::FloorDivide, "FloorDiv"),
          Binary("greater_equal", &B::GreaterEqual, "GreaterOrEqual"),
          Binary("greater_than", &B::GreaterThan, "Greater"),
          Binary("less_equal", &B::LessEqual, "LessOrEqual"),
          Binary("less_than", &B::LessThan, "Less"),
          Binary("logical_and", &B::LogicalAnd),
          Binary("logical_or", &B::LogicalOr),
          Binary("logical_xor", &B::LogicalXor),
          Binary("maximum|elementwise_max", &B::Max, "Max"),
          Binary("minimum|elementwise_min", &B::Min, "Min"),
          Binary("multiply|elementwise_mul", &B::Multiply, "Mul"),
          Binary("not_equal", &B::NotEqual),
          Binary("remainder|elementwise_mod", &B::Mod, "Mod"),
          Binary("subtract|elementwise_sub", &B::Subtract, "Sub"),

          {"add_n|sum", "X", [](Node& n) { return n.b.Sum(VariablesOf(n.List("X"))); }},
          {"bitwise_left_shift", "X|x Y|y", LeftShift},
          {"bitwise_right_shift", "X|x Y|y", RightShift},
          {"cast", "X dtype|out_dtype", Cast, "Cast"},
          {"clip", "X min|Min max|Max", Clip},
          {"increment", "X value|step",
           [](Node& n) { return n["X"] + n.Number("value", n["X"].dtype()); }},
          {"pow", "X y|FactorTensor|factor",
           [](Node& n) { return n.b.Pow(n["X"], n.Number("y", n["X"].dtype())); }},
          {"round", "X", Round},
          {"scale", "X scale|ScaleTensor", Scale},
          {"square", "X", [](Node& n) { return n["X"] * n["X"]; }},
          {"where", "Condition X Y", Where, "Where"},
      });
  Add(table, Folding::kNever,
      {
          Closeness("allclose", &B::Allclose),
          Closeness("isclose", &B::IsClose),
          {"bce_loss", "X Label", [](Node& n) { return n.b.BceLoss(n["X"], n["Label"]); }},
          {"dropout", "X Seed p|dropout_prob mode|dropout_implementation", Dropout},
          {"gelu", "X", [](Node& n) { return n.b.Gelu(n["X"], n.Flag("approximate")); }},
          {"masked_fill", "x mask value", MaskedFill},
          {"relu6", "X", [](Node& n) { return n.b.Relu6(n["X"], n.Real("threshold", 6)); }},

          Activation("elu", [](Node& n, X x) { return Elu(x, n.Real("alpha")); }),
          Activation(
              "hardsigmoid|hard_sigmoid",
              [](Node& n, X x) { return HardSigmoid(x, n.Real("slope"), n.Real("offset")); }),
          Activation("hardswish|hard_swish", HardSwish),
          Activation(
              "leaky_relu", [](Node& n, X x) { return LeakyRelu(x, n.Real("alpha")); },
              "X alpha|negative_slope"),
          Activation(
              "mish", [](Node& n, X x) { return x * n.b.Tanh(SoftplusOf(n, x)); },
              "X threshold|lambda"),
          Activation("prelu", PRelu, "X Alpha"),
          Activation("selu",
                     [](Node& n, X x) { return Elu(x, n.Real("alpha")) * n.Real("scale"); }),
          Activation("softplus", SoftplusOf),
          Activation("swish", [](Node& n, X x) { return x * n.b.Sigmoid(x * n.Real("beta", 1)); }),
      });
}

}  // namespace tenfuse::paddle
