// Matrix products and convolutions.
#include "frontend/onnx/ops/windows.h"

namespace tenfuse::onnx {
namespace {

Variable WithBias(Node& n, size_t input, const Variable& y) {
  return n.Has(input) ? y + Along(n.OfRank(input, 1), 1, Rank(y)) : y;
}

Results Gemm(Node& n) {
  const double alpha = n.Real("alpha", 1);
  const double beta = n.Real("beta", 1);
  if (!IsFloat(n[0].dtype()) && (alpha != 1 || beta != 1))
    Fail("alpha and beta are supported for floats only");
  const Variable y =
      n.b.Matmul(n[0], n.OfRank(1, 2), n.Int("transA", 0) != 0, n.Int("transB", 0) != 0, alpha);
  if (!n.Has(2) || beta == 0) return y;
  const Variable addend = beta == 1 ? n[2] : n[2] * beta;
  return y + n.b.BroadcastTo(addend, y.shape(), Range(Rank(y) - Rank(addend), Rank(y)));
}

Results GroupedMatMul(Node& n) {
  NetBuilder& b = n.b;
  const Variable weights =
      n.Int("transB", 0) != 0 ? MovedAxis(n.OfRank(1, 3), 1, 2) : n.OfRank(1, 3);
  const Variable groups = n.OfRank(2, 2);
  const Variable x = WithSize(WithSize(n.OfRank(0, 2), 0, Dim(groups, 0)), 1, Dim(weights, 1));
  const Variable y = b.Compute(Joined(groups.shape(), {Dim(weights, 2)}), [&](const Variables& i) {
    return b.SumOver(Dim(x, 1), [&](const Variable& k) {
      return x(i[0], k) * weights(groups(i[0], i[1]), k, i[2]);
    });
  });
  return n.Has(3) ? y + b.Gather(n[3], groups) : y;
}

// The whole scatter of the input, which the padding then crops.
Results ConvTranspose(Node& n) {
  const Variable x = n[0];
  const Variable weights = n.OfRank(1, Rank(x));
  Windows windows(n, Part(weights.shape(), 2));
  const size_t axes = windows.kernel.size();
  const int64_t groups = n.Positive("group", 1);
  const Integers extra = n.Ints("output_padding", Integers(axes, 0));
  const Integers stated = n.Ints("output_shape");
  if (extra.size() != axes || (!stated.empty() && stated.size() != axes))
    Fail("output_padding and output_shape need one entry for each of {} spatial axes", axes);
  Shape whole = {Dim(x, 0), Dim(weights, 1) * groups};
  Shape before;
  Shape after;
  for (size_t k = 0; k < axes; ++k) {
    const Size size = x.shape()[k + 2];
    whole.push_back((size - 1) * windows.strides[k] + windows.Span(k));
    if (!stated.empty() || windows.auto_pad.starts_with("SAME")) {
      const Size total =
          whole.back() + extra[k] - (stated.empty() ? size * windows.strides[k] : stated[k]);
      windows.Share(k, Max(total, 0));
      windows.after[k] = total - windows.before[k];
    }
    before.push_back(-windows.before[k]);
    after.push_back(extra[k] - windows.after[k]);
  }
  const Variable y = n.b.Conv(weights, x, windows.strides, Shape(axes, 0), windows.dilations,
                              groups, "backward_data", "NCHW", "EXPLICIT", whole);
  return WithBias(n, 2, Padded(y, before, after));
}

Results CausalConvWithState(Node& n) {
  const Variable x = n.OfRank(0, 3);
  const int64_t dilation = n.Positive("dilation", 1);
  const Size history = (Dim(n.OfRank(1, 3), 2) - 1) * dilation;
  const Variable all =
      n.Has(3) ? n.b.Concat({WithSize(n[3], 2, history), x}, 2) : Padded(x, {history}, {0});
  const Variable weights = WithSize(WithSize(n[1], 0, Dim(x, 1)), 1, 1);
  const Variable y = WithBias(n, 2, n.b.Compute(x.shape(), [&](const Variables& i) {
    return n.b.SumOver(Dim(weights, 2), [&](const Variable& k) {
      return all(i[0], i[1], i[2] + k * dilation) * weights(i[1], 0, k);
    });
  }));
  const bool activates = n.Choice("activation", {"none", "silu", "swish"}) != "none";
  return {activates ? n.b.Silu(y) : y, Section(all, 2, Dim(x, 2), history)};
}

}  // namespace

Variable Convolved(Node& n, const Variable& x, const Variable& weights) {
  Windows windows(n, Part(weights.shape(), 2));
  windows.FitTo(x);
  return n.b.Conv(x, weights, windows.strides, Joined(windows.before, windows.after),
                  windows.dilations, n.Positive("group", 1));
}

void AddProducts(Table& table) {
  Add(table, Folding::kNever,
      {
          {"CausalConvWithState", Widened(CausalConvWithState)},
          {"Conv", [](Node& n) { return WithBias(n, 2, Convolved(n, n[0], n[1])); }},
          {"ConvTranspose", ConvTranspose},
          {"Gemm", Gemm},
          {"GroupedMatMul", Widened(GroupedMatMul)},
          {"MatMul", [](Node& n) { return n.b.Matmul(n[0], n[1]); }},
      });
}

}  // namespace tenfuse::onnx
