// RNN, GRU and LSTM. The inputs' share of every gate is one product before the loop.
#include "frontend/onnx/ops/loops.h"

namespace tenfuse::onnx {
namespace {

using X = const Variable&;

// The weights and activations of one direction.
struct Cell {
  Variable Activate(size_t which, X given) const {
    const Variable x =
        node.Has("clip") ? node.b.Clip(given, -node.Real("clip"), node.Real("clip")) : given;
    return Apply(which, x);
  }
  Variable Apply(size_t which, X x) const {
    const std::string& name = activations[which];
    if (name == "Sigmoid") return node.b.Sigmoid(x);
    if (name == "Tanh") return node.b.Tanh(x);
    if (name != "Relu") Fail("activation '{}' is not supported; Sigmoid, Tanh and Relu are", name);
    return node.b.Relu(x);
  }
  Variable Recur(X hidden) const { return node.b.Matmul(hidden, weights, false, true) + bias; }

  Node& node;
  int64_t direction;
  Names activations;
  Variable weights;
  Variable bias;
};

// From the input's share of the gates and the states, the next states.
using Step = Variables (*)(const Cell&, X, const Variables&);

Variables RnnStep(const Cell& cell, X gates, const Variables& states) {
  return {cell.Activate(0, gates + cell.Recur(states[0]))};
}

Variables GruStep(const Cell& cell, X gates, const Variables& states) {
  NetBuilder& b = cell.node.b;
  const Variables fed = b.Split(gates, {3}, 1);
  const Variables weights = b.Split(cell.weights, {3});
  const Variables biases = b.Split(cell.bias, {3});
  const auto recur = [&](size_t gate, X hidden) {
    return b.Matmul(hidden, weights[gate], false, true) + biases[gate];
  };
  const Variable update = cell.Activate(0, fed[0] + recur(0, states[0]));
  const Variable reset = cell.Activate(0, fed[1] + recur(1, states[0]));
  const Variable recalled = cell.node.Flag("linear_before_reset") ? reset * recur(2, states[0])
                                                                  : recur(2, reset * states[0]);
  return {(1 - update) * cell.Activate(1, fed[2] + recalled) + update * states[0]};
}

Variables LstmStep(const Cell& cell, X gates, const Variables& states) {
  Node& n = cell.node;
  if (n.Flag("input_forget")) Fail("input_forget=1 is not supported");
  const Variables sums = n.b.Split(gates + cell.Recur(states[0]), {4}, 1);
  const auto gate = [&](size_t which, X memory) {
    if (!n.Has(7)) return cell.Activate(0, sums[which]);
    const Variable peephole = n.b.Split(n.b.Gather(n[7], cell.direction), {3})[which];
    return cell.Activate(0, sums[which] + peephole * memory);
  };
  const Variable memory =
      gate(2, states[1]) * states[1] + gate(0, states[1]) * cell.Activate(1, sums[3]);
  return {gate(1, memory) * cell.Apply(2, memory), memory};
}

// The hidden state of each step, then the last states. A row keeps its states past its length.
Variables RunDirection(const Cell& cell, Step step, X gates, const Variables& initial,
                       bool backward) {
  Node& n = cell.node;
  const Size steps = Dim(gates, 0);
  const auto trip = [&](const Size& done, const Variables& now) {
    const Variable t = n.b.FillConstant({}, backward ? steps - 1 - done : done);
    Variables next = step(cell, n.b.Gather(gates, t), now);
    if (!n.Has(4)) return Joined(next, {next[0]});
    const Variable is_live = t < Along(As(n[4], Int(64)), 0, 2);
    const Variable emitted = n.b.Select(is_live, next[0], 0);
    for (size_t i = 0; i < next.size(); ++i) next[i] = n.b.Select(is_live, next[i], now[i]);
    return Joined(next, {emitted});
  };
  const Variables all = Iterate(n.b, steps, initial, {gates.dtype()}, trip);
  return Joined({backward ? n.b.Reverse(all.back(), {0}) : all.back()},
                Part(all, 0, std::ssize(initial)));
}

Translator Recurrent(Step step, int64_t state_count, const Names& usual) {
  return Widened([=](Node& n) {
    NetBuilder& b = n.b;
    const int64_t batch_axis = n.Flag("layout") ? 0 : 1;
    const Variable x = MovedAxis(n.OfRank(0, 3), batch_axis, 1);
    const Size hidden = Dim(n.OfRank(2, 3), 2);
    if (n.Has("hidden_size") && hidden != n.Int("hidden_size"))
      Fail("hidden_size is not that of the weights");
    const std::string direction = n.Choice("direction", {"forward", "reverse", "bidirectional"});
    const int64_t count = direction == "bidirectional" ? 2 : 1;
    const Names activations = n.Get<Names>("activations", Joined(usual, usual));
    if (std::ssize(activations) < count * std::ssize(usual)) Fail("has too few activations");
    std::vector<Variables> parts(1 + state_count);
    for (int64_t d = 0; d < count; ++d) {
      const auto own = [&](size_t input, int64_t axis, const Shape& shape) {
        return n.Has(input) ? Reshaped(b.Gather(WithSize(n[input], axis, count), d, axis), shape)
                            : b.FillConstant(shape, 0, "", x.dtype());
      };
      const Size rows = Dim(n[2], 1);
      const Variables biases = b.Split(own(3, 0, {rows * 2}), {2});
      const Cell cell{n, d, Part(activations, d * std::ssize(usual)), own(2, 0, {rows, hidden}),
                      biases[1]};
      const Variable gates = b.Matmul(x, own(1, 0, {rows, Dim(n[1], 2)}), false, true) + biases[0];
      Variables initial;
      for (int64_t i = 0; i < state_count; ++i)
        initial.push_back(own(5 + i, 1 - batch_axis, {Dim(x, 1), hidden}));
      const Variables outputs =
          RunDirection(cell, step, gates, initial, d == 1 || direction == "reverse");
      for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(outputs[i]);
    }
    Variables results = {MovedAxis(b.Stack(parts[0], 1), 2, 2 * batch_axis)};
    for (const Variables& last : Part(parts, 1)) results.push_back(b.Stack(last, 1 - batch_axis));
    return results;
  });
}

}  // namespace

void AddRecurrent(Table& table) {
  Add(table, Folding::kNever,
      {
          {"GRU", Recurrent(GruStep, 1, {"Sigmoid", "Tanh"})},
          {"LSTM", Recurrent(LstmStep, 2, {"Sigmoid", "Tanh", "Tanh"})},
          {"RNN", Recurrent(RnnStep, 1, {"Tanh"})},
      });
}

}  // namespace tenfuse::onnx
