#include "frontend/onnx/ops/helpers.h"

namespace tenfuse::onnx {
namespace {

Results Reshape(Node& n) {
  Shape shape = n.Sizes(1);
  // Exporters take a size such as "n - 1" to be positive, where we have clamped it.
  for (Size& size : shape) {
    if (!size.IsConstant() && std::ranges::contains(n[0].shape(), Max(size, 0)))
      size = Max(size, 0);
  }
  return n.Flag("allowzero") ? Reshaped(n[0], shape) : n.b.Reshape(n[0], shape);
}

Results Flatten(Node& n) {
  const Shape shape = n[0].shape();
  const int64_t given = n.Int("axis", 1);
  const int64_t axis = given == std::ssize(shape) ? given : Axis(given, std::ssize(shape));
  return Reshaped(n[0], {Product(Part(shape, 0, axis)), Product(Part(shape, axis))});
}

Results Squeeze(Node& n) {
  const Integers axes = n.Constants("axes", 1);
  if (axes.empty()) {
    for (const Size& size : n[0].shape()) {
      if (!size.IsConstant() && Max(size, 2) != size)
        Fail("with no axes, the rank would depend on whether {} is 1", size.ToString());
    }
  }
  return n.b.Squeeze(n[0], axes);
}

Results Transpose(Node& n) {
  const Integers axes = Range(0, Rank(n[0]));
  return n.b.Transpose(n[0], n.Ints("perm", {axes.rbegin(), axes.rend()}));
}

Results Concat(Node& n) { return n.b.Concat(VariablesOf(n.From(0)), n.Int("axis")); }

Results Split(Node& n) {
  const int64_t axis = n.Int("axis", 0);
  const auto count = static_cast<int64_t>(n.output_count());
  if (n.Positive("num_outputs", count) != count) Fail("num_outputs must be {}", count);
  Shape sections = n.Sizes("split", 1);
  if (sections.empty()) {
    const Size whole = Dim(n[0], axis);
    sections.assign(count, CeilDiv(whole, count));
    if (n.Has("num_outputs")) sections.back() = whole - sections[0] * (count - 1);
  }
  if (std::ssize(sections) != count) Fail("{} sections for {} outputs", sections.size(), count);
  return count == 1 ? Variables{WithSize(n[0], axis, sections[0])}
                    : n.b.Split(n[0], sections, axis);
}

Results Expand(Node& n) {
  const Variables both = Aligned({n[0], n.b.FillConstant(n.Sizes(1), false)});
  const Shape shape = n.b.LogicalAnd(As(both[0], Bool()), both[1]).shape();
  const int64_t rank = std::ssize(shape);
  return n.b.BroadcastTo(n[0], shape, Range(rank - Rank(n[0]), rank));
}

Results Tile(Node& n) {
  const Shape repeats = n.Sizes(1);
  return n.b.Tile(n.OfRank(0, std::ssize(repeats)), repeats);
}

Results Slice(Node& n) {
  Shape starts = n.Sizes("starts", 1);
  const Shape ends = n.Sizes("ends", 2);
  Integers axes = n.Constants("axes", 3);
  if (axes.empty()) axes = Range(0, std::ssize(starts));
  const Integers steps = n.Has(4) ? n.Constants(4) : Integers();
  // Going backward from before the first element starts at it, where Python's slice is empty.
  for (size_t k = 0; k < std::min({starts.size(), axes.size(), steps.size()}); ++k) {
    if (steps[k] < 0 && starts[k] != -1 && Max(starts[k], 0) != starts[k])
      starts[k] = Max(Max(starts[k], -kMaxSize), -Dim(n[0], axes[k]));
  }
  return n.b.Slice(n[0], axes, starts, ends, {}, steps);
}

Results Pad(Node& n) {
  const int64_t rank = Rank(n[0]);
  const Shape pads = n.Sizes("pads", 1);
  const Integers axes = n.Has(3) ? n.Constants(3) : Range(0, rank);
  if (pads.size() != 2 * axes.size()) Fail("{} pads for {} axes", pads.size(), axes.size());
  Shape before(rank, 0);
  Shape after(rank, 0);
  for (size_t k = 0; k < axes.size(); ++k) {
    before[Axis(axes[k], rank)] = pads[k];
    after[Axis(axes[k], rank)] = pads[k + axes.size()];
  }
  std::string mode = n.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  mode = mode == "edge" ? "replicate" : mode == "wrap" ? "circular" : mode;
  if (mode != "constant" || !n.Has(2)) return Padded(n[0], before, after, mode, n.Real("value", 0));
  if (IsFloat(n[0].dtype()) && n.ValueOf(2).constant)
    return Padded(n[0], before, after, mode, n.OneNumber(2));
  const Variable inside = Padded(n.b.FillConstant(n[0].shape(), true), before, after);
  return n.b.Select(inside, Padded(n[0], before, after), Scalar(n[2]));
}

Results CenterCropPad(Node& n) {
  const int64_t rank = Rank(n[0]);
  const Shape sizes = n.Sizes(1);
  const Integers axes = n.Ints("axes", Range(0, rank));
  if (sizes.size() != axes.size()) Fail("{} sizes for {} axes", sizes.size(), axes.size());
  Shape before(rank, 0);
  Shape after(rank, 0);
  for (size_t k = 0; k < axes.size(); ++k) {
    const int64_t axis = Axis(axes[k], rank);
    const Size growth = sizes[k] - Dim(n[0], axis);
    before[axis] = Max(growth, 0) / 2 - Max(-growth, 0) / 2;
    after[axis] = growth - before[axis];
  }
  return Padded(n[0], before, after);
}

bool HasChannelsFirst(Node& n) { return n.Choice("mode", {"DCR", "CRD"}) == "CRD"; }

Results DepthToSpace(Node& n) {
  const Shape s = n.OfRank(0, 4).shape();
  const int64_t block = n.Positive("blocksize");
  const Size channels = s[1] / block / block;
  const Variable parts =
      HasChannelsFirst(n)
          ? Reshaped(n[0], {s[0], channels, block, block, s[2], s[3]})
          : MovedAxis(Reshaped(n[0], {s[0], block, block, channels, s[2], s[3]}), 3, 1);
  return Reshaped(n.b.Transpose(parts, {0, 1, 4, 2, 5, 3}),
                  {s[0], channels, s[2] * block, s[3] * block});
}

Results SpaceToDepth(Node& n) {
  const Shape s = n.OfRank(0, 4).shape();
  const int64_t block = n.Positive("blocksize");
  const Variable parts = Reshaped(n[0], {s[0], s[1], s[2] / block, block, s[3] / block, block});
  const Integers order =
      HasChannelsFirst(n) ? Integers{0, 1, 3, 5, 2, 4} : Integers{0, 3, 5, 1, 2, 4};
  return Reshaped(n.b.Transpose(parts, order),
                  {s[0], s[1] * block * block, s[2] / block, s[3] / block});
}

Results Trilu(Node& n) {
  const bool upper = n.Flag("upper", true);
  if (!n.Has(1) || n.ValueOf(1).IsKnown()) {
    const Size k = n.Has(1) ? n.OneSize(1) : 0;
    return upper ? n.b.Triu(n[0], k) : n.b.Tril(n[0], k);
  }
  const Variable above = Iota(n.b, Dim(n[0], -1)) - Along(Iota(n.b, Dim(n[0], -2)), 0, 2);
  return n.b.Select(upper ? above >= Scalar(n[1]) : above <= Scalar(n[1]), n[0], 0);
}

}  // namespace

void AddLayout(Table& table) {
  Add(table, Folding::kMoves,
      {
          {"Expand", Expand},
          {"Flatten", Flatten},
          {"Reshape", Reshape},
          {"Slice", Slice},
          {"Split", Split},
          {"Squeeze", Squeeze},
          {"Tile", Tile},
          {"Transpose", Transpose},
          {"Unsqueeze", [](Node& n) { return n.b.ExpandDims(n[0], n.Constants("axes", 1)); }},
      });
  Add(table, Folding::kJoins, {{"Concat", Concat}});
  Add(table, Folding::kComputes, {{"Pad", Pad}});
  Add(table, Folding::kNever,
      {
          {"CenterCropPad", CenterCropPad},
          {"DepthToSpace", DepthToSpace},
          {"Identity", [](Node& n) { return n.ValueOf(0); }},
          {"SpaceToDepth", SpaceToDepth},
          {"Trilu", Trilu},
      });
}

}  // namespace tenfuse::onnx
