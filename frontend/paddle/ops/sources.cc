// Operators that read no elements, or only those that are known when importing.
#include "frontend/paddle/operators.h"

namespace tenfuse::paddle {
namespace {

Results Full(Node& n) {
  const DType dtype = n.Type("dtype");
  // Older files have the value twice, and only the text is exact.
  const bool is_spelled = !n.Text("str_value", "").empty() && !n.IsTensor("value");
  n.Ignore({"value"});
  return n.b.BroadcastTo(n.Number(is_spelled ? "str_value" : "value", dtype), n.Sizes("shape"));
}

Results FullLike(Node& n) {
  return n.b.BroadcastTo(n.Number("value", n.Type("dtype", n["X"].dtype())), n["X"].shape());
}

Results FullIntArray(Node& n) {
  const Shape values = n.Sizes("value");
  return OfSizes(n.b, n.Type("dtype"), {std::ssize(values)}, values);
}

Results AssignValue(Node& n) {
  n.Ignore({"Output"});
  return n.Elements(n.Type("dtype"));
}

Results Arange(Node& n) {
  return n.b.Arange(n.Literal("Start"), n.Literal("End"), n.Literal("Step"),
                    n.Type("dtype", n["Start"].dtype()));
}

Results ShapeOf(Node& n, DType dtype) {
  if (n["Input"].kind() == Tensor::Kind::kArray) return As(n.b.ArrayLength(n["Input"]), dtype);
  return OfSizes(n.b, dtype, {Rank(n["Input"])}, n["Input"].shape());
}

Results Gaussian(Node& n) {
  return n.b.GaussianRandom(n.Sizes("shape"), n.Real("mean"), n.Real("std"), n.Int("seed", 0),
                            n.Type("dtype"));
}

Results Uniform(Node& n) {
  return n.b.UniformRandom(n.Sizes("shape"), n.Real("min"), n.Real("max"), n.Int("seed", 0),
                           n.Type("dtype"), n.Int("diag_num", 0), n.Int("diag_step", 0),
                           n.Real("diag_val", 1));
}

Results RandInt(Node& n) {
  return n.b.RandInt(n.Sizes("shape"), n.Int("low"), n.Int("high"), n.Int("seed", 0),
                     n.Type("dtype"));
}

}  // namespace

void AddSources(Table& table) {
  Add(table, Folding::kComputes,
      {
          {"arange|range", "Start End Step", Arange},
          {"full|fill_constant", "shape|ShapeTensor|ShapeTensorList value|ValueTensor", Full},
          {"full_with_tensor|", "value shape", Full},
      });
  Add(table, Folding::kNever,
      {
          {"assign_value", "Output", AssignValue},
          {"full_int_array|", "", FullIntArray},
          {"full_like|fill_any_like", "X value", FullLike},
          {"numel|size", "Input",
           [](Node& n) { return OfSizes(n.b, Int(64), {}, {Product(n["Input"].shape())}); }},
          {"shape", "Input", [](Node& n) { return ShapeOf(n, Int(32)); }},
          {"shape64", "Input", [](Node& n) { return ShapeOf(n, Int(64)); }},

          {"gaussian|gaussian_random", "shape|ShapeTensor|ShapeTensorList", Gaussian},
          {"randint", "shape|ShapeTensor|ShapeTensorList", RandInt},
          {"uniform|uniform_random", "shape|ShapeTensor|ShapeTensorList min max", Uniform},
      });
}

}  // namespace tenfuse::paddle
