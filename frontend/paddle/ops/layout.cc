#include "frontend/paddle/operators.h"

namespace tenfuse::paddle {
namespace {

bool IsArray(Node& n) {
  const Values all = n.List("X");
  return all.size() == 1 && all[0].variable.kind() == Tensor::Kind::kArray;
}

// A listed axis stays unless its size is 1.
Results Squeeze(Node& n) {
  const Variable x = n["X"];
  const Integers listed = n.Ints("axis");
  if (listed.empty() || Rank(x) == 0) return n.b.Squeeze(x);
  std::set<int64_t> axes;
  for (const int64_t axis : listed) {
    if (Dim(x, axis) == 1 || !Dim(x, axis).IsConstant()) axes.insert(Axis(axis, Rank(x)));
  }
  return axes.empty() ? x : n.b.Squeeze(x, {axes.begin(), axes.end()});
}

// Each axis is a position in the result so far.
Results Unsqueeze(Node& n) {
  Variable x = n["X"];
  for (const int64_t axis : n.Ints("axis")) x = n.b.ExpandDims(x, {axis});
  return x;
}

Results Expand(Node& n, Shape shape) {
  const int64_t added = std::ssize(shape) - Rank(n["X"]);
  if (added < 0) Fail("the shape has fewer axes than the input");
  for (int64_t axis = added; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == -1) shape[axis] = Dim(n["X"], axis - added);
  }
  return n.b.BroadcastTo(n["X"], shape, Range(added, std::ssize(shape)));
}

Results ExpandAs(Node& n) {
  const Shape stated = n.Sizes("target_shape");
  return Expand(n, n.Has("Y") ? n["Y"].shape() : stated);
}

Results Concat(Node& n) {
  if (IsArray(n)) return n.b.ArrayToTensor(n["X"], n.Int("axis"))[0];
  return n.b.Concat(VariablesOf(n.List("X")), n.Int("axis"));
}

Results SplitInto(Node& n) {
  const Shape sections = n.Sizes("sections");
  const int64_t count = n.Int("num", 0);
  const int64_t axis = n.Int("axis");
  if ((count > 0 ? count : std::ssize(sections)) != std::ssize(n.stored.outputs))
    Fail("the sections do not match its {} outputs", n.stored.outputs.size());
  if (n.stored.outputs.size() == 1) return n["X"];
  return n.b.Split(n["X"], count > 0 ? Shape{count} : sections, axis);
}

Results Unstack(Node& n) {
  n.Ignore({"num"});
  const int64_t axis = n.Int("axis", 0);
  Variables parts = n.b.Split(n["X"], {n.stored.outputs.size()}, axis);
  for (Variable& part : parts) part = n.b.Squeeze(part, {axis});
  return parts;
}

Results Repeat(Node& n) {
  n.Ignore({"output_size"});
  return n.b.Repeat(n["X"], n.OneSize("repeats"), n.Int("axis", 0));
}

Results Pad(Node& n) { return n.b.Pad(n["X"], n.Sizes("paddings"), "constant", n.Real("value")); }

// The pairs begin with the last spatial axis.
Results Pad3d(Node& n) {
  const Shape given = n.Sizes("paddings");
  if (given.size() != 6) Fail("needs 6 paddings, got {}", given.size());
  const Shape spatial = {given[4], given[5], given[2], given[3], given[0], given[1]};
  const Shape pads =
      n.IsChannelsLast() ? Joined(Joined({0, 0}, spatial), {0, 0}) : Joined({0, 0, 0, 0}, spatial);
  return n.b.Pad(n["X"], pads, n.Text("mode"), n.Real("value", 0));
}

Results Triangle(Node& n, bool lower) {
  return lower ? n.b.Tril(n["X"], n.Int("diagonal")) : n.b.Triu(n["X"], n.Int("diagonal"));
}

Results FillDiagonal(Node& n) {
  return n.b.FillDiagonal(n["X"], n.Real("value"), n.Int("offset"), n.Flag("wrap"));
}

Results Same(Node& n) {
  n.Ignore({"Output", "dst_place_type"});
  return n.List("X");
}

}  // namespace

void AddLayout(Table& table) {
  Add(table, Folding::kMoves,
      {
          {"expand|expand_v2", "X shape|Shape|expand_shapes_tensor",
           [](Node& n) { return Expand(n, n.Sizes("shape")); }},
          {"flatten|flatten_contiguous_range", "X",
           [](Node& n) { return n.b.Flatten(n["X"], n.Int("start_axis"), n.Int("stop_axis")); }},
          {"flip|flip|reverse", "X axis", [](Node& n) { return n.b.Flip(n["X"], n.Ints("axis")); }},
          {"reshape|reshape2|reshape", "X shape|ShapeTensor|Shape",
           [](Node& n) { return n.b.Reshape(n["X"], n.Sizes("shape")); }},
          {"split", "X sections|SectionsTensorList axis|AxisTensor", SplitInto},
          {"split_with_num|", "X axis", SplitInto},
          {"squeeze|squeeze2|squeeze", "X axis|axes", Squeeze},
          {"tile|tile|expand",
           "X repeat_times|RepeatTimes|repeat_times_tensor|ExpandTimes|expand_times_tensor|"
           "expand_times",
           [](Node& n) { return n.b.Tile(n["X"], n.Sizes("repeat_times")); }},
          {"transpose|transpose2|transpose", "X perm|axis",
           [](Node& n) {
             n.Ignore({"data_format"});
             return n.b.Transpose(n["X"], n.Ints("perm"));
           }},
          {"unbind", "X", Unstack},
          {"unsqueeze|unsqueeze2|unsqueeze", "X axis|AxesTensor|AxesTensorList|axes", Unsqueeze},
          {"unstack", "X", Unstack},
      });
  Add(table, Folding::kJoins,
      {
          {"concat", "X axis|AxisTensor", Concat},
          {"stack", "X",
           [](Node& n) { return n.b.Stack(VariablesOf(n.List("X")), n.Int("axis")); }},
      });
  Add(table, Folding::kNever,
      {
          {"assign", "X", Same},
          {"assign_array|", "X", Same},
          {"assign_out|", "X Output", Same},
          {"memcpy", "X", Same},
          {"share_data", "X", Same},
          {"expand_as|expand_as_v2", "X Y", ExpandAs},
          {"fill_diagonal", "X", FillDiagonal},
          {"pad", "X value|pad_value", Pad},
          {"pad3d", "X paddings|Paddings value|pad_value", Pad3d},
          {"repeat_interleave", "X repeats|Repeats axis|dim", Repeat},
          {"tril|", "X", [](Node& n) { return Triangle(n, true); }},
          {"triu|", "X", [](Node& n) { return Triangle(n, false); }},
          {"|tril_triu", "X", [](Node& n) { return Triangle(n, n.Flag("lower")); }},
      });
}

}  // namespace tenfuse::paddle
