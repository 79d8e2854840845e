#include <cmath>

#include "frontend/onnx/ops/loops.h"

namespace tenfuse::onnx {
namespace {

using X = const Variable&;

// [batch, length, heads * depth] to [batch, heads, length, depth], and back.
Variable SplitHeads(X x, const Size& heads) {
  return MovedAxis(Reshaped(x, {Dim(x, 0), Dim(x, 1), heads, Dim(x, 2) / heads}), 2, 1);
}
Variable JoinHeads(X x) {
  return Reshaped(MovedAxis(x, 1, 2), {Dim(x, 0), Dim(x, 2), Dim(x, 1) * Dim(x, 3)});
}

Variable WithHeads(Node& n, size_t input, std::string_view count) {
  if (Rank(n[input]) == 3) return SplitHeads(n[input], n.Positive(count));
  const Variable x = n.OfRank(input, 4);
  return n.Has(count) ? WithSize(x, 1, n.Positive(count)) : x;
}

// Each head serves a group of neighbouring heads.
Variable Shared(X x, const Size& heads) {
  return WithSize(x.builder().Repeat(x, heads / Dim(x, 1), 1), 1, heads);
}

double DefaultScale(X q) { return 1 / std::sqrt(static_cast<double>(ConstantDim(q, -1))); }
double ScaleOf(Node& n, X q) { return n.Has("scale") ? n.Real("scale") : DefaultScale(q); }

DType SoftmaxType(Node& n, X q) {
  return std::max(Wide(q.dtype()), n.Type("softmax_precision", Float(32)));
}

// Which keys each query may see by their positions, if not all.
std::optional<Variable> Visible(Node& n, X q, const Size& past, const Size& keys) {
  const Variable key = Iota(n.b, keys);
  Variable query = Along(Iota(n.b, Dim(q, 2)), 2, 4) + past;
  std::optional<Variable> visible;
  const auto require = [&](X holds) { visible = visible ? *visible & holds : holds; };
  if (n.Has(6)) {
    const Variable valid = Along(n[6], 0, 4);
    if (!n.Has(4)) query = query + valid - Dim(q, 2);
    require(key < valid);
  }
  if (n.Flag("is_causal")) require(key <= query);
  const int64_t left = n.Int("left_window_size", -1);
  const int64_t right = n.Int("right_window_size", -1);
  if (std::min(left, right) < -1) Fail("a window's size must be at least -1");
  if (left >= 0) require(query - key <= left);
  if (right >= 0) require(key - query <= right);
  return visible;
}

// A bool mask keeps, and a float mask adds.
std::optional<Variable> MaskOf(Node& n, X q, const Size& past, const Size& keys) {
  std::optional<Variable> visible = Visible(n, q, past, keys);
  if (!n.Has(3)) return visible;
  const bool keeps = n[3].dtype() == Bool();
  const Variable given = keeps ? n[3] : As(n[3], q.dtype());
  const Size missing = keys - Dim(given, -1);
  Variable mask = missing == 0 ? given
                               : n.b.Pad(given, Joined(Shape(2 * Rank(given) - 1, 0), {missing}),
                                         "constant", keeps ? 0 : -HUGE_VAL);
  if (!visible) return mask;
  return keeps ? *visible & mask : n.b.Select(*visible, mask, -HUGE_VAL);
}

Results Attention(Node& n) {
  NetBuilder& b = n.b;
  const Variable given = WithHeads(n, 0, "q_num_heads");
  const auto present = [&](size_t input) {
    const Variable fresh = WithHeads(n, input, "kv_num_heads");
    return n.Has(4) || n.Has(5) ? b.Concat({n[input + 3], fresh}, 2) : fresh;
  };
  const Variables cache = {present(1), present(2)};
  const DType dtype =
      n.Has("softmax_precision") ? std::max(given.dtype(), SoftmaxType(n, given)) : given.dtype();
  const Variable q = As(given, dtype);
  const Variable k = As(cache[0], dtype);
  const Variable v = As(cache[1], dtype);
  const std::optional<Variable> mask = MaskOf(n, q, n.Has(4) ? Dim(n[4], 2) : 0, Dim(k, 2));
  const auto results = [&](X y) {
    return Joined({As(Rank(n[0]) == 3 ? JoinHeads(y) : y, given.dtype())}, cache);
  };
  const double cap = n.Real("softcap", 0);
  const int64_t shown = Axis(n.Int("qk_matmul_output_mode", 0), 4);
  if (cap == 0 && !n.Wants(3))
    return results(b.ScaledDotProductAttention(q, k, v, mask, false, ScaleOf(n, q)));

  const auto wide = [&](X x) { return As(Shared(x, Dim(q, 1)), Wide(dtype)); };
  Variables stages = {b.Matmul(wide(q), wide(k), false, true, ScaleOf(n, q))};
  stages.push_back(cap == 0 ? stages[0] : b.Tanh(stages[0] / cap) * cap);
  stages.push_back(!mask                     ? stages[1]
                   : mask->dtype() == Bool() ? b.Select(*mask, stages[1], -HUGE_VAL)
                                             : stages[1] + As(*mask, Wide(dtype)));
  const Variable sees_nothing = b.ReduceAll(b.Equal(stages[2], -HUGE_VAL), {-1}, true);
  stages.push_back(b.Select(sees_nothing, 0, b.Softmax(stages[2])));
  return Joined(results(b.Matmul(stages[3], wide(v))), {As(stages[shown], given.dtype())});
}

Results FlexAttention(Node& n) {
  const Variable q = n.OfRank(0, 4);
  const auto operand = [&](size_t input) {
    return As(Shared(n.OfRank(input, 4), Dim(q, 1)), SoftmaxType(n, q));
  };
  const auto modified = [&](std::string_view name, X x) {
    if (!n.Has(name)) return x;
    const Values outputs = n.Run(n.Subgraph(name), {As(x, n.Type("softmax_precision", x.dtype()))});
    if (outputs.size() != 1) Fail("{} must have one output", name);
    return As(outputs[0].variable, x.dtype());
  };
  const Variable scores =
      modified("score_mod", n.b.Matmul(operand(0), operand(1), false, true, ScaleOf(n, q)));
  return As(n.b.Matmul(modified("prob_mod", n.b.Softmax(scores)), operand(2)), q.dtype());
}

Results LinearAttention(Node& n) {
  NetBuilder& b = n.b;
  n.Ignore("chunk_size");
  const std::string rule = n.Choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const int64_t query_heads = n.Positive("q_num_heads");
  const int64_t key_heads = n.Positive("kv_num_heads");
  const int64_t heads = n.Int("v_num_heads", 0) == 0 ? key_heads : n.Positive("v_num_heads");
  const auto split = [&](size_t input, const Size& count) {
    const Variable x = WithSize(n.OfRank(input, 3), 1, Dim(n[0], 1));
    return SplitHeads(As(x, Wide(x.dtype())), count);
  };
  const Variable q = Shared(split(0, query_heads), std::max(heads, query_heads));
  const Variable k = Shared(split(1, key_heads), heads);
  const Variable v = split(2, heads);
  const double scale = n.Real("scale", 0) == 0 ? DefaultScale(q) : n.Real("scale");
  const Variable initial =
      n.Has(3) ? As(n.OfRank(3, 4), q.dtype())
               : b.FillConstant({Dim(q, 0), heads, Dim(k, 3), Dim(v, 3)}, 0, "", q.dtype());
  const bool decays = rule.starts_with("gated");
  const bool corrects = rule.ends_with("delta");
  if (n.Has(4) != decays || n.Has(5) != corrects)
    Fail("decay and beta do not suit update_rule='{}'", rule);

  const auto trip = [&](const Size& t, const Variables& now) {
    const auto column = [&](X x) {
      return b.ExpandDims(b.Gather(x, b.FillConstant({}, t), 2), {3});
    };
    const auto read = [&](X state, X x) { return b.ReduceSum(state * column(x), {2}, true); };
    Variable state = decays ? now[0] * b.Exp(column(split(4, heads))) : now[0];
    Variable update = MovedAxis(column(v), 3, 2);
    if (corrects) update = column(split(5, Dim(n[5], 2))) * (update - read(state, k));
    state = state + column(k) * update;
    const Variables next = {state, b.Squeeze(read(Shared(state, Dim(q, 1)), q), {2}) * scale};
    return n.Wants(2) ? Joined(next, {state}) : next;
  };
  const Variables all =
      Iterate(b, Dim(q, 2), {initial}, std::vector(n.Wants(2) ? 2 : 1, q.dtype()), trip);
  const DType state_type = n[n.Has(3) ? 3 : 0].dtype();
  const Variables results = {As(JoinHeads(MovedAxis(all[1], 0, 2)), n[0].dtype()),
                             As(all[0], state_type)};
  return n.Wants(2) ? Joined(results, {As(MovedAxis(all[2], 0, 1), state_type)}) : results;
}

Results RotaryEmbedding(Node& n) {
  NetBuilder& b = n.b;
  if (n.Int("num_heads", 0) == 0 && Rank(n[0]) == 3) Fail("an input of rank 3 needs num_heads");
  const Variable x = Rank(n[0]) == 3 ? SplitHeads(n[0], n.Positive("num_heads")) : n.OfRank(0, 4);
  const int64_t stated = n.Int("rotary_embedding_dim", 0);
  const Size half = (stated == 0 ? Dim(x, 3) : n.Positive("rotary_embedding_dim")) / 2;
  const auto table = [&](size_t input) {
    return b.ExpandDims(WithSize(n.Has(3) ? b.Gather(n[input], n[3]) : n[input], 2, half), {1});
  };
  const Variables parts = b.Split(x, {half * 2, Dim(x, 3) - half * 2}, 3);
  const Shape lead = Part(x.shape(), 0, 3);
  const int64_t pair_axis = n.Flag("interleaved") ? 4 : 3;
  const Variable pairs =
      Reshaped(parts[0], Joined(lead, pair_axis == 4 ? Shape{half, 2} : Shape{2, half}));
  const Variable real = b.Gather(pairs, 0, pair_axis);
  const Variable imaginary = b.Gather(pairs, 1, pair_axis);
  const Variable turned = b.Stack(
      {real * table(1) - imaginary * table(2), real * table(2) + imaginary * table(1)}, pair_axis);
  const Variable y = b.Concat({Reshaped(turned, parts[0].shape()), parts[1]}, 3);
  return Rank(n[0]) == 3 ? JoinHeads(y) : y;
}

}  // namespace

void AddAttention(Table& table) {
  Add(table, Folding::kNever,
      {
          {"Attention", Attention},
          {"LinearAttention", LinearAttention},
          {"RotaryEmbedding", Widened(RotaryEmbedding)},
          {"ai.onnx.preview.FlexAttention", FlexAttention},
      });
}

}  // namespace tenfuse::onnx
