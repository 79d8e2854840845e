// Gathers, scatters, and the other operators whose positions come from data.
#include "frontend/onnx/ops/helpers.h"

namespace tenfuse::onnx {
namespace {

Results Gather(Node& n) {
  const int64_t axis = Axis(n.Int("axis", 0), Rank(n[0]));
  if (Product(n[1].shape()) != 1 || !IsInteger(n[1].dtype()) || !n.ValueOf(1).IsKnown())
    return n.b.Gather(n[0], n[1], axis);
  // A size is checked before any kernel runs.
  return n.b.ExpandDims(n.b.Gather(n[0], n.OneSize(1), axis), Range(axis, axis + Rank(n[1])));
}

// Unlike take_along_axis it does not broadcast, and the indices may cover only a corner of x.
Variable Picked(Variable x, const Variable& indices, int64_t axis) {
  for (int64_t other = 0; other < Rank(x); ++other) {
    if (other != Axis(axis, Rank(x))) x = Section(x, other, 0, Dim(indices, other));
  }
  return x.builder().TakeAlongAxis(x, indices, axis);
}

Results GatherNd(Node& n) {
  const int64_t batch_axes = Axis(n.Int("batch_dims", 0), Rank(n[1]));
  const Shape column = With(n[1].shape(), Rank(n[1]) - 1, 1);
  Variables coordinates;
  for (int64_t axis = 0; axis < batch_axes; ++axis) {
    const Variable positions = Along(Iota(n.b, Dim(n[0], axis)), axis, Rank(n[1]));
    coordinates.push_back(n.b.BroadcastTo(positions, column));
  }
  return n.b.GatherNd(n[0], n.b.Concat(Joined(coordinates, {As(n[1], Int(64))}), -1));
}

// Each element's row-major position. Gathering from it checks and flattens a scatter's indices.
Variable Positions(NetBuilder& b, const Shape& shape) {
  return Reshaped(Iota(b, Product(shape)), shape);
}

// Of matrices: row i of the updates goes to row positions[i] of x.
Variable Scattered(Node& n, const Variable& x, const Variable& updates, const Variable& positions) {
  NetBuilder& b = n.b;
  const std::string reduction = n.Choice("reduction", {"none", "add", "max", "min", "mean"});
  if (reduction == "none") return b.ScatterAssign(x, updates, positions);
  if (reduction == "add") return b.ScatterAdd(x, updates, positions);
  if (reduction == "mean") {
    if (!IsFloat(x.dtype())) Fail("reduction='mean' is supported for floats only");
    const auto ones = [&](const Variable& like) {
      return b.FillConstant({Dim(like, 0), 1}, 1, "", Int(64));
    };
    const Variable sums = b.ScatterAdd(As(x, Float(64)), As(updates, Float(64)), positions);
    return As(sums / As(b.ScatterAdd(ones(x), ones(updates), positions), Float(64)), x.dtype());
  }
  // The last update of an element wins, so they go in order, with the extreme and any NaN last.
  const Variable flat = b.Flatten(updates);
  const Variable keys = reduction == "max" ? flat : IsFloat(x.dtype()) ? -flat : ~flat;
  const Variable order = b.ArgSort(keys)[0];
  const Variable cells = b.Flatten(b.Gather(Positions(b, x.shape()), positions));
  const Variable best = Reshaped(
      b.ScatterAssign(b.Flatten(x), b.Gather(flat, order), b.Gather(cells, order)), x.shape());
  return reduction == "max" ? b.Max(x, best) : b.Min(x, best);
}

Results ScatterElements(Node& n) {
  const Shape shape = n[0].shape();
  const Variable positions = n.b.Flatten(Picked(Positions(n.b, shape), n[1], n.Int("axis", 0)));
  const Variable updates = Reshaped(n[2], {Dim(positions, 0), 1});
  return Reshaped(Scattered(n, Reshaped(n[0], {Product(shape), 1}), updates, positions), shape);
}

Results ScatterNd(Node& n) {
  const Shape shape = n[0].shape();
  const int64_t depth = ConstantDim(n[1], -1);
  const Shape rows = Part(shape, 0, depth);
  const Size width = Product(Part(shape, depth));
  const Variable positions = n.b.Flatten(n.b.GatherNd(Positions(n.b, rows), n[1]));
  const Variable updates = Reshaped(n[2], {Dim(positions, 0), width});
  return Reshaped(Scattered(n, Reshaped(n[0], {Product(rows), width}), updates, positions), shape);
}

Results TensorScatter(Node& n) {
  const Shape shape = n[0].shape();
  const int64_t axis = Axis(n.Int("axis", -2), Rank(n[0]));
  if (axis == 0) Fail("the axis cannot be the batch's");
  const Variable first = n.Has(2) ? Along(n[2], 0, axis + 1) : n.b.FillConstant({}, 0);
  Variable places = first + Iota(n.b, Dim(n[1], axis));
  if (n.Choice("mode", {"linear", "circular"}) == "circular") places = places % shape[axis];
  const Shape rows = Part(shape, 0, axis + 1);
  places = n.b.BroadcastTo(places, With(rows, axis, Dim(n[1], axis)),
                           Range(axis + 1 - Rank(places), axis + 1));
  const Variable positions = n.b.Flatten(Picked(Positions(n.b, rows), places, axis));
  const Size width = Product(Part(shape, axis + 1));
  return Reshaped(n.b.ScatterAssign(Reshaped(n[0], {Product(rows), width}),
                                    Reshaped(n[1], {Dim(positions, 0), width}), positions),
                  shape);
}

Results Compress(Node& n) {
  const Variable kept = n.b.Flatten(n.b.Nonzero(n.OfRank(1, 1)));
  return n.Has("axis") ? n.b.Gather(n[0], kept, n.Int("axis"))
                       : n.b.Gather(n.b.Flatten(n[0]), kept);
}

Results OneHot(Node& n) {
  const Size depth = n.OneSize(1);
  const Variable given = As(n[0], Int(64));
  const Variable indices = n.opset() < 11 ? given : n.b.Select(given < 0, given + depth, given);
  const Variables values = n.b.Split(n.OfRank(2, 1), {1, 1});
  return n.b.OneHot(indices, values[1], values[0], depth, n.Int("axis", -1), n[2].dtype());
}

Results ReverseSequence(Node& n) {
  const int64_t rank = Rank(n[0]);
  const int64_t time_axis = n.Int("time_axis", 0);
  const Variable lengths = Along(n[1], n.Int("batch_axis", 1), rank);
  const Variable steps = Along(Iota(n.b, Dim(n[0], time_axis)), time_axis, rank);
  const Variable from = n.b.Select(steps < lengths, lengths - 1 - steps, steps);
  return n.b.TakeAlongAxis(n[0], from, time_axis);
}

Results TopK(Node& n) {
  const Size k = n.Has("k") ? n.Int("k") : n.OneSize(1);
  const int64_t axis = n.Int("axis", -1);
  n.Flag("sorted", true);  // Without it any order will do.
  Variables results = n.b.TopK(n[0], Max(k, 1), axis, n.Flag("largest", true));
  for (Variable& result : results) result = Section(result, axis, 0, k);
  return results;
}

Results Unique(Node& n) {
  NetBuilder& b = n.b;
  if (Rank(n[0]) == 1) Axis(n.Int("axis", 0), 1);  // Otherwise an axis is refused.
  const Variable x = b.Flatten(n[0]);
  const Variables order = b.ArgSort(x);
  const Variable sorted = b.Gather(x, order[0]);
  const Variable begins = b.Compute(x.shape(), [&](const Variables& i) {
    const Variable previous = sorted(b.Max(i[0] - 1, 0));
    return b.Equal(i[0], 0) | ((sorted(i[0]) != previous) & ~b.IsNan(previous));
  });
  const Variable starts = b.Flatten(b.Nonzero(begins));
  const Variable ends =
      Section(b.Concat({starts, b.FillConstant({1}, Dim(x, 0))}), 0, 1, Dim(starts, 0));
  Variable first = b.Gather(order[0], starts);
  Variable inverse = b.Gather(b.Cumsum(As(begins, Int(64))) - 1, order[1]);
  Variable counts = ends - starts;
  if (!n.Flag("sorted", true)) {
    const Variables by_first = b.ArgSort(first);
    first = b.Gather(first, by_first[0]);
    inverse = b.Gather(by_first[1], inverse);
    counts = b.Gather(counts, by_first[0]);
  }
  return {b.Gather(x, first), first, inverse, counts};
}

}  // namespace

void AddIndexing(Table& table) {
  Add(table, Folding::kMoves, {{"Gather", Gather}});
  Add(table, Folding::kNever,
      {
          {"Compress", Compress},
          {"GatherElements", [](Node& n) { return Picked(n[0], n[1], n.Int("axis", 0)); }},
          {"GatherND", GatherNd},
          {"NonZero", [](Node& n) { return n.b.Transpose(n.b.Nonzero(n[0]), {1, 0}); }},
          {"OneHot", OneHot},
          {"ReverseSequence", ReverseSequence},
          {"Scatter", ScatterElements},
          {"ScatterElements", ScatterElements},
          {"ScatterND", ScatterNd},
          {"TensorScatter", TensorScatter},
          {"TopK", TopK},
          {"Unique", Unique},
      });
}

}  // namespace tenfuse::onnx
