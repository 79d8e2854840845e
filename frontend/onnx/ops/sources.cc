// Operators that read no elements, or only those that are known when importing.
#include "frontend/onnx/ops/helpers.h"

namespace tenfuse::onnx {
namespace {

Results Constant(Node& n) {
  const auto floats = [&](const Reals& reals, const Integers& shape) {
    const std::vector<float> elements(reals.begin(), reals.end());
    return OfConstant(n.b, Tensor::View(elements.data(), shape));
  };
  if (n.Has("value")) return n.Stored("value");
  if (n.Has("value_int")) return OfSizes(n.b, Int(64), {}, {n.Int("value_int")});
  if (n.Has("value_float")) return floats({n.Real("value_float")}, {});
  if (n.Has("value_floats")) {
    const Reals reals = n.Get<Reals>("value_floats");
    return floats(reals, {std::ssize(reals)});
  }
  if (!n.Has("value_ints")) Fail("only dense tensors of numbers are supported");
  const Integers integers = n.Ints("value_ints");
  return OfConstant(n.b, Tensor::View(integers.data(), {std::ssize(integers)}));
}

Results ConstantOfShape(Node& n) {
  const Variable value =
      n.Has("value") ? Scalar(n.Stored("value").variable) : n.b.FillConstant({}, 0, "", Float(32));
  return n.b.BroadcastTo(value, n.Sizes(0));
}

Results ShapeOf(Node& n) {
  const int64_t rank = Rank(n[0]);
  const auto bound = [&](int64_t given) {
    return std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const Shape sizes = Part(n[0].shape(), bound(n.Int("start", 0)), bound(n.Int("end", rank)));
  return OfSizes(n.b, Int(64), {std::ssize(sizes)}, sizes);
}

Results RangeOf(Node& n) {
  const DType dtype = n[0].dtype();
  n.Type("stash_type", Float(32));  // No element is rounded before the last step.
  const auto operand = [&](size_t input) -> Operand {
    if (IsFloat(dtype) && n.ValueOf(input).constant) return n.OneNumber(input);
    return n.OneSize(input);
  };
  return n.b.Arange(operand(0), operand(1), operand(2), dtype);
}

Results EyeLike(Node& n) {
  const int64_t k = std::clamp(n.Int("k", 0), -kMaxSize, kMaxSize);
  const Variable ones =
      n.b.FillConstant(n.OfRank(0, 2).shape(), 1, "", n.Type("dtype", n[0].dtype()));
  return n.b.Tril(n.b.Triu(ones, k), k);
}

}  // namespace

void AddSources(Table& table) {
  Add(table, Folding::kNever,
      {
          {"Constant", Constant},
          {"EyeLike", EyeLike},
          {"Shape", ShapeOf},
          {"Size", [](Node& n) { return OfSizes(n.b, Int(64), {}, {Product(n[0].shape())}); }},
      });
  Add(table, Folding::kComputes, {{"ConstantOfShape", ConstantOfShape}, {"Range", RangeOf}});
}

}  // namespace tenfuse::onnx
