// Operators that read no elements, or only those that are known when importing.
#include "frontend/paddle/data_sizes.h"
#include "frontend/paddle/operators.h"

namespace tenfuse::paddle {
namespace {

Results Filled(Node& n, DType dtype, const Shape& shape) {
  // Older files have the value twice, and only the text is exact.
  const bool is_spelled = !n.Text("str_value", "").empty() && !n.IsTensor("value");
  n.Ignore({"value"});
  return n.b.BroadcastTo(n.Number(is_spelled ? "str_value" : "value", dtype), shape);
}

Results FullLike(Node& n) { return Filled(n, n.Type("dtype", n["X"].dtype()), n["X"].shape()); }

Results Full(Node& n) { return Filled(n, n.Type("dtype"), n.Sizes("shape")); }

Results FullWithBatch(Node& n) {
  const Shape shape = n.Sizes("shape");
  const int64_t axis = Axis(n.Int("output_dim_idx", 0), std::ssize(shape));
  return Filled(n, n.Type("dtype"), With(shape, axis, Dim(n["Input"], n.Int("input_dim_idx", 0))));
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
  const DType dtype = n.Type("dtype", n["Start"].dtype());
  if (n.IsKnown("Start") && n.IsKnown("End") && n.IsKnown("Step"))
    return n.b.Arange(n.Literal("Start"), n.Literal("End"), n.Literal("Step"), dtype);
  const DType wide = IsFloat(dtype) ? Float(64) : Int(64);
  const Variable start = n.Number("Start", wide);
  const Variable step = n.Number("Step", wide);
  const Variable length = As(-n.b.FloorDivide(start - n.Number("End", wide), step), Int(64));
  return As(start + Iota(n.b, SizeFromData(n.b.Max(length, 0)), wide) * step, dtype);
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
          {"empty", "shape|ShapeTensor|ShapeTensorList",
           [](Node& n) { return n.b.FillConstant(n.Sizes("shape"), 0, "", n.Type("dtype")); }},
          {"full_batch_size_like|fill_constant_batch_size_like", "Input", FullWithBatch},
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
