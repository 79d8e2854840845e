#include "frontend/onnx/ops/helpers.h"

namespace tenfuse::onnx {
namespace {

using X = const Variable&;

// Before opset 13 these work on all the axes from `axis` on, as one.
Translator OverRows(Variable (*formula)(X, int64_t)) {
  return [=](Node& n) {
    const Shape shape = n[0].shape();
    const int64_t axis = Axis(n.Int("axis", n.opset() < 13 ? 1 : -1), Rank(n[0]));
    if (n.opset() >= 13) return formula(n[0], axis);
    const Variable rows =
        Reshaped(n[0], Joined(Part(shape, 0, axis), {Product(Part(shape, axis))}));
    return Reshaped(formula(rows, axis), shape);
  };
}

Variable Hardmax(X x, int64_t axis) {
  NetBuilder b = x.builder();
  return As(b.Argmax(x, axis, true) == Along(Iota(b, Dim(x, axis)), axis, Rank(x)), x.dtype());
}

DType StashType(Node& n) { return n.Type("stash_type", Float(32)); }

// The first input, at least as precise as the node asks its statistics to be.
Variable Stashed(Node& n) { return As(n[0], std::max(Wide(n[0].dtype()), StashType(n))); }

Results LayerNormalization(Node& n) {
  const Variable x = Stashed(n);
  const int64_t axis = Axis(n.Int("axis", -1), Rank(x));
  const double epsilon = n.Real("epsilon", 1e-5);
  Variable y = n.b.LayerNorm(x, {}, {}, epsilon, axis) * As(n[1], x.dtype());
  if (n.Has(2)) y = y + As(n[2], x.dtype());
  if (!n.Wants(1) && !n.Wants(2)) return As(y, n[0].dtype());
  const Variable mean = n.b.ReduceMean(x, Range(axis, Rank(x)), true);
  const Variable variance = n.b.ReduceMean(n.b.Pow(x - mean, 2), Range(axis, Rank(x)), true);
  return {As(y, n[0].dtype()), As(mean, StashType(n)),
          As(n.b.Rsqrt(variance + epsilon), StashType(n))};
}

Results RmsNormalization(Node& n) {
  const Variable x = Stashed(n);
  const Variable y = n.b.RmsNorm(x, {}, n.Real("epsilon", 1e-5), n.Int("axis", -1));
  return As(y * As(n[1], x.dtype()), n[1].dtype());
}

Variable InGroups(Node& n, const Size& groups) {
  const Variable x = Stashed(n);
  const Shape shape = x.shape();
  const Variable grouped =
      Reshaped(x, Joined({Dim(x, 0), groups, Dim(x, 1) / groups}, Part(shape, 2)));
  const Variable y = Reshaped(n.b.LayerNorm(grouped, {}, {}, n.Real("epsilon", 1e-5), 2), shape);
  const auto of_channels = [&](size_t input) {
    // Opset 18 has one for each group.
    const Variable each = n.b.Repeat(n.OfRank(input, 1), shape[1] / Dim(n[input], 0), 0);
    return As(Along(each, 1, Rank(x)), x.dtype());
  };
  return As(y * of_channels(1) + of_channels(2), n[0].dtype());
}

Results BatchNormalization(Node& n) {
  if (!n.Flag("spatial", true)) Fail("spatial=0 is not supported");
  const Shape shape = n[0].shape();
  const Variable x =
      shape.size() == 4
          ? n[0]
          : Reshaped(n[0], {Dim(n[0], 0), Product(Part(shape, 1, 2)), 1, Product(Part(shape, 2))});
  const auto parameter = [&](size_t input) { return As(n[input], Wide(x.dtype())); };
  const bool trains = n.Flag("training_mode");
  const Variables y =
      n.b.BatchNorm(x, parameter(1), parameter(2), parameter(3), parameter(4),
                    n.Real("epsilon", 1e-5), n.Real("momentum", 0.9), "NCHW", !trains);
  if (!trains) return Reshaped(y[0], shape);
  return {Reshaped(y[0], shape), As(y[3], n[3].dtype()), As(y[4], n[4].dtype())};
}

Results LpNormalization(Node& n) {
  const int64_t p = n.Int("p", 2);
  if (p != 1 && p != 2) Fail("p must be 1 or 2, got {}", p);
  const Variable sum = n.b.ReduceSum(n.b.Pow(n.b.Abs(n[0]), p), {n.Int("axis", -1)}, true);
  return n.b.Select(n.b.Equal(sum, 0), 0, n[0] / (p == 1 ? sum : n.b.Sqrt(sum)));
}

Results MeanVarianceNormalization(Node& n) {
  const Integers axes = n.Ints("axes", {0, 2, 3});
  const Variable centred = n[0] - n.b.ReduceMean(n[0], axes, true);
  const Variable variance = n.b.ReduceMean(centred * centred, axes, true);
  return centred / (n.b.Sqrt(variance) + n.Real("epsilon", 1e-9));
}

Results LocalResponse(Node& n) {
  const int64_t size = n.Positive("size");
  const Shape none(Rank(n[0]), 0);
  const int64_t axis = Axis(1, Rank(n[0]));
  const Variable squares =
      Padded(n[0] * n[0], With(none, axis, (size - 1) / 2), With(none, axis, size / 2));
  const Variable sums = n.b.Compute(n[0].shape(), [&](const Variables& i) {
    return n.b.SumOver(size, [&](X k) { return At(squares, With(i, axis, i[axis] + k)); });
  });
  const double alpha = n.Real("alpha", 1e-4) / static_cast<double>(size);
  return n[0] / n.b.Pow(sums * alpha + n.Real("bias", 1), n.Real("beta", 0.75));
}

// ONNX defines it as a function of five operators, each of which rounds. That shows in float16.
Variable Softmax(X x, int64_t axis) {
  NetBuilder b = x.builder();
  if (x.dtype() != Float(16) || Dim(x, axis) == 0) return b.Softmax(x, {axis});
  const Variable terms = As(b.Exp(x - b.ReduceMax(x, {axis}, true)), Float(32));
  const Variable sum = b.ReduceSum(terms, {axis}, true);
  const Variable rounded = As(As(sum, Float(16)), Float(32));
  return As(terms / b.Select(b.IsInf(rounded), sum, rounded), Float(16));
}

}  // namespace

void AddNormalisation(Table& table) {
  Add(table, Folding::kNever,
      {
          {"BatchNormalization", BatchNormalization},
          {"GroupNormalization", [](Node& n) { return InGroups(n, n.Positive("num_groups")); }},
          {"Hardmax", OverRows(Hardmax)},
          {"InstanceNormalization", [](Node& n) { return InGroups(n, Dim(n[0], 1)); }},
          {"LRN", Widened(LocalResponse)},
          {"LayerNormalization", LayerNormalization},
          {"LogSoftmax", Widened(OverRows(LogSoftmax))},
          {"LpNormalization", Widened(LpNormalization)},
          {"MeanVarianceNormalization", Widened(MeanVarianceNormalization)},
          {"RMSNormalization", RmsNormalization},
          {"Softmax", OverRows(Softmax)},
      });
}

}  // namespace tenfuse::onnx
