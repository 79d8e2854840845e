#include "frontend/onnx/ops/loops.h"

namespace tenfuse::onnx {
namespace {

Results If(Node& n) {
  const Graph& if_true = n.Subgraph("then_branch");
  const Graph& if_false = n.Subgraph("else_branch");
  // Only the branch that is taken need make sense: the other may even have another rank.
  if (n.ValueOf(0).constant) return n.Run(n.OneConstant(0) != 0 ? if_true : if_false, {});
  return n.b.Cond(
      n[0], [&] { return VariablesOf(n.Run(if_true, {})); },
      [&] { return VariablesOf(n.Run(if_false, {})); });
}

// The dtypes of a body's outputs from `first` on. A body need not declare them.
std::vector<DType> EmittedTypes(Node& n, const Graph& body, const Values& arguments,
                                int64_t first) {
  std::vector<DType> dtypes;
  if (std::ssize(body.outputs) <= first) return dtypes;
  for (const Value& output : Part(n.Run(body, arguments), first))
    dtypes.push_back(output.variable.dtype());
  return dtypes;
}

Results Loop(Node& n) {
  const Graph& body = n.Subgraph("body");
  const bool is_counted = n.Has(0);
  const bool is_conditional = n.Has(1);
  if (!is_counted && !is_conditional) Fail("with no count and no condition it would never end");
  const auto arguments = [&](const Size& done, const Variables& states) {
    return Joined<Value>({OfSizes(n.b, Int(64), {}, {done})}, Results(states));
  };
  const Variables states =
      Joined({is_conditional ? Scalar(n[1]) : n.b.FillConstant({}, true)}, VariablesOf(n.From(2)));
  const auto proceeds = [&](const Size& done, const Variables& now) {
    if (!is_counted) return now[0];
    return is_conditional ? (done < Scalar(n[0])) & now[0] : done < Scalar(n[0]);
  };
  const auto trip = [&](const Size& done, const Variables& now) {
    Variables next = VariablesOf(n.Run(body, arguments(done, now)));
    if (!next.empty()) next[0] = Scalar(next[0]);
    return next;
  };
  const auto emitted = EmittedTypes(n, body, arguments(0, states), std::ssize(states));
  return Part(Iterate(n.b, proceeds, states, emitted, trip), 1);
}

Results Scan(Node& n) {
  if (n.opset() < 9) Fail("it is supported from opset 9 on");
  const Graph& body = n.Subgraph("body");
  const Variables all = VariablesOf(n.From(0));
  const int64_t state_count = std::ssize(all) - n.Positive("num_scan_inputs");
  if (state_count < 0) Fail("num_scan_inputs is above the number of inputs");
  const Variables states = Part(all, 0, state_count);
  // Moves the axis of the trips to the front, or back from there.
  const auto turned = [&](Variables scans, const std::string& side) {
    const Integers axes = n.Ints("scan_" + side + "_axes", Integers(scans.size(), 0));
    const Integers backward = n.Ints("scan_" + side + "_directions", Integers(scans.size(), 0));
    if (axes.size() != scans.size() || backward.size() != scans.size())
      Fail("needs an axis and a direction for each of {} scan {}s", scans.size(), side);
    for (size_t i = 0; i < scans.size(); ++i) {
      if (side == "input") scans[i] = MovedAxis(scans[i], axes[i], 0);
      if (backward[i] != 0) scans[i] = n.b.Reverse(scans[i], {0});
      if (side == "output") scans[i] = MovedAxis(scans[i], 0, axes[i]);
    }
    return scans;
  };
  const Variables scans = turned(Part(all, state_count), "input");
  const Size trips = Dim(scans[0], 0);
  const auto arguments = [&](const Size& done, Variables now) {
    for (const Variable& scan : scans)
      now.push_back(n.b.Gather(WithSize(scan, 0, trips), n.b.FillConstant({}, done)));
    return Results(now);
  };
  const Variables results =
      Iterate(n.b, trips, states, EmittedTypes(n, body, arguments(0, states), state_count),
              [&](const Size& done, const Variables& now) {
                return VariablesOf(n.Run(body, arguments(done, now)));
              });
  return Joined(Part(results, 0, state_count), turned(Part(results, state_count), "output"));
}

}  // namespace

void AddControlFlow(Table& table) {
  // An optional that holds a value is that value.
  const auto same = [](Node& n) { return n.ValueOf(0); };
  Add(table, Folding::kNever,
      {
          {"If", If},
          {"Loop", Loop},
          {"Optional", same},
          {"OptionalGetElement", same},
          {"OptionalHasElement", [](Node& n) { return OfSizes(n.b, Bool(), {}, {n.Has(0)}); }},
          {"Scan", Scan},
      });
}

}  // namespace tenfuse::onnx
