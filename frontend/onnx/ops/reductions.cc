// Reductions, scans and losses.
#include "frontend/onnx/ops/helpers.h"

namespace tenfuse::onnx {
namespace {

using X = const Variable&;

// The axes of one node. Results keep them, with size 1, until Finish.
class Reduction {
 public:
  explicit Reduction(Node& n)
      : b(n.b), axes_(n.Constants("axes", 1)), keeps_(n.Flag("keepdims", true)) {
    if (!n.Flag("noop_with_empty_axes") && axes_.empty()) axes_ = Range(0, Rank(n[0]));
    for (const int64_t axis : axes_) count = count * Dim(n[0], axis);
  }

  Variable Apply(Variable (NetBuilder::*method)(X, const Integers&, bool), X x) {
    return axes_.empty() ? x : (b.*method)(x, axes_, true);
  }
  Variable Sum(X x) { return Apply(&NetBuilder::ReduceSum, x); }
  Variable LogSum(X x) const { return LogOfSum(x, axes_); }
  Variable Best(X x, bool largest) {
    if (count == 0) return b.BroadcastTo(Extreme(b, x.dtype(), largest), Sum(x).shape());
    return Apply(largest ? &NetBuilder::ReduceMax : &NetBuilder::ReduceMin, x);
  }
  Variable Finish(X x) { return keeps_ || axes_.empty() ? x : b.Squeeze(x, axes_); }

  NetBuilder b;
  Size count = 1;

 private:
  Integers axes_;
  bool keeps_;
};

Translator Reduce(Variable (*formula)(Reduction&, X)) {
  return Widened([=](Node& n) {
    Reduction reduction(n);
    return As(reduction.Finish(formula(reduction, n[0])), n[0].dtype());
  });
}

Variable Real(X x) { return IsFloat(x.dtype()) ? x : As(x, Float(64)); }

Results ReduceSum(Node& n) {
  Reduction r(n);
  const DType dtype = n[0].dtype();
  Value sum = r.Finish(r.Sum(n[0]));
  if (IsFloat(dtype)) sum.logarithm = As(r.Finish(r.LogSum(As(n[0], Wide(dtype)))), dtype);
  return sum;
}

Variable Mean(Reduction& r, X x) {
  return IsFloat(x.dtype()) ? r.Apply(&NetBuilder::ReduceMean, x) : r.Sum(x) / r.count;
}

Variable LogSumExp(Reduction& r, X given) {
  const Variable x = Real(given);
  const Variable peak = r.Best(x, true);
  const Variable shift = r.b.Select(r.b.IsFinite(peak), peak, 0);
  return r.LogSum(r.b.Exp(x - shift)) + shift;
}

Translator ArgExtreme(Variable (NetBuilder::*method)(X, int64_t, bool)) {
  return [=](Node& n) {
    const int64_t axis = n.Int("axis", 0);
    const bool keeps = n.Flag("keepdims", true);
    if (!n.Flag("select_last_index")) return (n.b.*method)(n[0], axis, keeps);
    return Dim(n[0], axis) - 1 - (n.b.*method)(n.b.Reverse(n[0], {axis}), axis, keeps);
  };
}

Translator Scan(Variable (NetBuilder::*method)(X, std::optional<int64_t>, bool, bool)) {
  return [=](Node& n) {
    return (n.b.*method)(n[0], n.OneConstant(1), n.Flag("exclusive"), n.Flag("reverse"));
  };
}

Variable NegativeLogLikelihood(Node& n, X log_probabilities) {
  NetBuilder& b = n.b;
  const Variable given = As(n[1], Int(64));
  const Variable counts = n.Has("ignore_index") ? b.NotEqual(given, n.Int("ignore_index"))
                                                : b.FillConstant(given.shape(), true);
  const Variable target = b.Select(counts, given, 0);
  const Variable picked =
      b.Squeeze(b.TakeAlongAxis(log_probabilities, b.ExpandDims(target, {1}), 1), {1});
  const Variable weights =
      n.Has(2) ? b.Select(counts, b.Gather(n[2], target), 0) : As(counts, picked.dtype());
  const Variable loss = b.Select(counts, -picked * weights, 0);
  const std::string reduction = n.Choice("reduction", {"mean", "sum", "none"});
  return reduction == "none"  ? loss
         : reduction == "sum" ? b.ReduceSum(loss)
                              : b.ReduceSum(loss) / b.ReduceSum(weights);
}

Results CrossEntropy(Node& n) {
  const Variable log_probabilities = LogSoftmax(n[0], 1);
  return {NegativeLogLikelihood(n, log_probabilities), log_probabilities};
}

}  // namespace

void AddReductions(Table& table) {
  using R = Reduction&;
  Add(table, Folding::kComputes,
      {
          {"CumProd", Scan(&NetBuilder::Cumprod)},
          {"CumSum", Scan(&NetBuilder::Cumsum)},
          {"ReduceMax", Reduce([](R r, X x) { return r.Best(x, true); })},
          {"ReduceMin", Reduce([](R r, X x) { return r.Best(x, false); })},
          {"ReduceProd", Reduce([](R r, X x) { return r.Apply(&NetBuilder::ReduceProd, x); })},
          {"ReduceSum", ReduceSum},
      });
  Add(table, Folding::kNever,
      {
          {"ArgMax", ArgExtreme(&NetBuilder::Argmax)},
          {"ArgMin", ArgExtreme(&NetBuilder::Argmin)},
          {"LogCumSumExp", [](Node& n) { return n.b.Logcumsumexp(n[0], n.Int("axis", 0)); }},
          {"NegativeLogLikelihoodLoss",
           Widened([](Node& n) { return NegativeLogLikelihood(n, n[0]); })},
          {"ReduceL1", Reduce([](R r, X x) { return r.Sum(r.b.Abs(x)); })},
          {"ReduceL2", Reduce([](R r, X x) { return r.b.Sqrt(r.Sum(r.b.Pow(Real(x), 2))); })},
          {"ReduceLogSum", Reduce([](R r, X x) { return r.LogSum(Real(x)); })},
          {"ReduceLogSumExp", Reduce(LogSumExp)},
          {"ReduceMean", Reduce(Mean)},
          {"ReduceSumSquare", Reduce([](R r, X x) { return r.Sum(x * x); })},
          {"SoftmaxCrossEntropyLoss", Widened(CrossEntropy)},
      });
}

}  // namespace tenfuse::onnx
