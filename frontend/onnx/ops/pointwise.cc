#include "frontend/importing/activations.h"
#include "frontend/onnx/ops/helpers.h"

namespace tenfuse::onnx {
namespace {

using B = NetBuilder;
using X = const Variable&;

Translator Unary(Variable (B::*method)(const Operand&)) {
  return [=](Node& n) { return (n.b.*method)(n[0]); };
}

Translator Binary(Variable (B::*method)(const Operand&, const Operand&, int64_t)) {
  return [=](Node& n) {
    const Variables x = Aligned({n[0], n[1]});
    return (n.b.*method)(x[0], x[1], -1);
  };
}

Translator Variadic(Variable (B::*method)(const Operand&, const Operand&, int64_t)) {
  return [=](Node& n) {
    Variable result = n[0];
    for (const Value& next : n.From(1)) {
      const Variables x = Aligned({result, next.variable});
      result = (n.b.*method)(x[0], x[1], -1);
    }
    return result;
  };
}

Translator Activation(Variable (*formula)(Node&, X)) {
  return Widened([=](Node& n) { return formula(n, n[0]); });
}

Variable Swish(Node& n, X x) {
  const double alpha = n.Real("alpha", 1);
  return alpha == 1 ? n.b.Silu(x) : x * n.b.Sigmoid(x * alpha);
}
Variable Gelu(Node& n, X x) {
  return n.b.Gelu(x, n.Choice("approximate", {"none", "tanh"}) == "tanh");
}

Variable Shrink(Node& n, X given) {
  const Variable x = IsFloat(given.dtype()) ? given : As(given, Float(64));
  const double bias = n.Real("bias", 0);
  const double bound = n.Real("lambd", 0.5);
  return As(n.b.Select(x < -bound, x + bias, n.b.Select(x > bound, x - bias, 0)), given.dtype());
}

Results Pow(Node& n) {
  const DType base = n[0].dtype();
  const DType exponent = n[1].dtype();
  const DType common = !IsFloat(exponent) ? base
                       : IsFloat(base)    ? std::max(base, exponent)
                                          : Float(64);
  const Variables x = Aligned({As(n[0], common), As(n[1], common)});
  return As(n.b.Pow(x[0], x[1]), base);
}

Results Mod(Node& n) {
  const Variables operands = Aligned({n[0], n[1]});
  const Variable& x = operands[0];
  const Variable& y = operands[1];
  if (!n.Flag("fmod")) return x % y;
  if (!IsFloat(x.dtype())) return x - x / y * y;
  const Variable magnitude = n.b.Abs(x) % n.b.Abs(y);
  return n.b.Select(x < 0, -magnitude, magnitude);
}

Results Clip(Node& n) {
  Variable x = n[0];
  if (n.Has("min")) x = n.b.Max(x, n.Real("min"));
  if (n.Has("max")) x = n.b.Min(x, n.Real("max"));
  if (n.Has(1)) x = n.b.Max(x, Scalar(n[1]));
  if (n.Has(2)) x = n.b.Min(x, Scalar(n[2]));
  return x;
}

Results CastTo(Node& n, DType dtype) {
  // These concern the 8-bit floats alone.
  n.Ignore("saturate");
  n.Ignore("round_mode");
  return As(n[0], dtype);
}

Results CastLike(Node& n) {
  const DType dtype = n[1].dtype();
  // Only its dtype matters, so it should not keep the node from folding.
  if (!n.ValueOf(1).constant) n.inputs[1] = OfSizes(n.b, dtype, {}, {0});
  return CastTo(n, dtype);
}

Results BitCast(Node& n) {
  const DType dtype = n.Type("to");
  if (ByteSize(dtype) != ByteSize(n[0].dtype()))
    Fail("{} and {} differ in width", Name(n[0].dtype()), Name(dtype));
  return n.b.BitcastConvert(n[0], dtype);
}

Results BitShift(Node& n) {
  n.Get<std::string>("direction");
  const bool left = n.Choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return Binary(left ? &B::LeftShift : &B::RightShift)(n);
}

Results IsInf(Node& n) {
  const Variable wanted =
      n.b.Select(n[0] < 0, n.Flag("detect_negative", true), n.Flag("detect_positive", true));
  return n.b.IsInf(n[0]) & wanted;
}

Results Where(Node& n) {
  const Variables x = Aligned({n[0], n[1], n[2]});
  return n.b.Select(x[0], x[1], x[2]);
}

Results Dropout(Node& n) {
  n.Ignore("seed");
  n.Ignore("ratio");
  if (n.Has(2) && n.OneConstant(2) != 0 && (!n.Has(1) || n.OneNumber(1) != 0))
    Fail("training mode is not supported");
  const DType mask = n.opset() < 10 ? n[0].dtype() : Bool();
  return {n[0], n.b.FillConstant(n[0].shape(), 1, "", mask)};
}

Results Mean(Node& n) { return Variadic(&B::Add)(n)[0].variable / n.inputs.size(); }

}  // namespace

void AddPointwise(Table& table) {
  Add(table, Folding::kComputes,
      {
          {"Abs", Unary(&B::Abs)},
          {"Acos", Unary(&B::Acos)},
          {"Acosh", Unary(&B::Acosh)},
          {"Asin", Unary(&B::Asin)},
          {"Asinh", Unary(&B::Asinh)},
          {"Atan", Unary(&B::Atan)},
          {"Atanh", Unary(&B::Atanh)},
          {"BitwiseNot", Unary(&B::BitwiseNot)},
          {"Ceil", Unary(&B::Ceil)},
          {"Cos", Unary(&B::Cos)},
          {"Cosh", Unary(&B::Cosh)},
          {"Erf", Unary(&B::Erf)},
          {"Exp", Unary(&B::Exp)},
          {"Expm1", Unary(&B::Expm1)},
          {"Floor", Unary(&B::Floor)},
          {"IsNaN", Unary(&B::IsNan)},
          {"Log", [](Node& n) { return n.ValueOf(0).logarithm.value_or(n.b.Log(n[0])); }},
          {"Log1p", Unary(&B::Log1p)},
          {"Neg", Unary(&B::Negative)},
          {"Not", Unary(&B::LogicalNot)},
          {"Reciprocal", Unary(&B::Reciprocal)},
          {"Relu", Unary(&B::Relu)},
          {"Round", Unary(&B::Round)},
          {"Sigmoid", Unary(&B::Sigmoid)},
          {"Sign", Unary(&B::Sign)},
          {"Sin", Unary(&B::Sin)},
          {"Sinh", Unary(&B::Sinh)},
          {"Sqrt", Unary(&B::Sqrt)},
          {"Tan", Unary(&B::Tan)},
          {"Tanh", Unary(&B::Tanh)},

          {"Add", Binary(&B::Add)},
          {"And", Binary(&B::LogicalAnd)},
          {"BitwiseAnd", Binary(&B::BitwiseAnd)},
          {"BitwiseOr", Binary(&B::BitwiseOr)},
          {"BitwiseXor", Binary(&B::BitwiseXor)},
          {"Div", Binary(&B::Divide)},
          {"Equal", Binary(&B::Equal)},
          {"Greater", Binary(&B::GreaterThan)},
          {"GreaterOrEqual", Binary(&B::GreaterEqual)},
          {"Less", Binary(&B::LessThan)},
          {"LessOrEqual", Binary(&B::LessEqual)},
          {"Mul", Binary(&B::Multiply)},
          {"Or", Binary(&B::LogicalOr)},
          {"Sub", Binary(&B::Subtract)},
          {"Xor", Binary(&B::LogicalXor)},

          {"Max", Variadic(&B::Max)},
          {"Mean", Widened(Mean)},
          {"Min", Variadic(&B::Min)},
          {"Sum", Widened(Variadic(&B::Add))},

          {"BitCast", BitCast},
          {"BitShift", BitShift},
          {"Cast", [](Node& n) { return CastTo(n, n.Type("to")); }},
          {"CastLike", CastLike},
          {"Clip", Clip},
          {"IsInf", IsInf},
          {"Mod", Mod},
          {"Pow", Widened(Pow)},
          {"Where", Where},
      });

  const std::map<std::string, Variable (*)(Node&, X)> activations = {
      {"Celu",
       [](Node& n, X x) {
         const double alpha = n.Real("alpha", 1);
         return n.b.Relu(x) + n.b.Min(n.b.Expm1(x / alpha) * alpha, 0);
       }},
      {"Elu", [](Node& n, X x) { return Elu(x, n.Real("alpha", 1)); }},
      {"GeGLU", [](Node& n, X x) { return Gelu(n, x) * n[1]; }},
      {"Gelu", Gelu},
      {"HardSigmoid",
       [](Node& n, X x) { return HardSigmoid(x, n.Real("alpha", 0.2), n.Real("beta", 0.5)); }},
      {"HardSwish", [](Node&, X x) { return x * HardSigmoid(x, 1.0 / 6, 0.5); }},
      {"LeakyRelu", [](Node& n, X x) { return LeakyRelu(x, n.Real("alpha", 0.01)); }},
      {"Mish", [](Node& n, X x) { return x * n.b.Tanh(Softplus(x)); }},
      {"PRelu", [](Node& n, X x) { return LeakyRelu(x, n[1]); }},
      {"Selu",
       [](Node& n, X x) {
         return Elu(x, n.Real("alpha", 1.6732632423543772)) * n.Real("gamma", 1.0507009873554805);
       }},
      {"Shrink", Shrink},
      {"Softplus", [](Node&, X x) { return Softplus(x); }},
      {"Softsign", [](Node& n, X x) { return x / (n.b.Abs(x) + 1); }},
      {"SwiGLU", [](Node& n, X x) { return Swish(n, x) * n[1]; }},
      {"Swish", Swish},
      {"ThresholdedRelu", [](Node& n, X x) { return n.b.Select(x > n.Real("alpha", 1), x, 0); }},
  };
  for (const auto& [op, formula] : activations) table[op] = {Activation(formula)};
  table["Dropout"] = {Dropout};
}

}  // namespace tenfuse::onnx
