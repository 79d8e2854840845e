// Slices, gathers and scatters.
#include "frontend/paddle/data_sizes.h"
#include "frontend/paddle/operators.h"
#include "frontend/paddle/scope.h"

namespace tenfuse::paddle {
namespace {

// A list of bounds as one int64 tensor.
Variable Bounds(Node& n, Node::Key name) {
  if (!n.IsTensor(name)) {
    const Shape sizes = n.Sizes(name);
    return OfSizes(n.b, Int(64), {std::ssize(sizes)}, sizes).variable;
  }
  Variables parts;
  for (const Value& part : n.List(name)) parts.push_back(n.b.Flatten(As(part.variable, Int(64))));
  return n.b.Concat(parts);
}

// The starts or ends of a slice, which may depend on data.
Shape BoundSizes(Node& n, Node::Key name, const Variable& x, const Integers& axes,
                 const Integers& strides) {
  if (n.IsKnown(name)) return n.Sizes(name);
  if (std::ranges::any_of(strides, [](int64_t stride) { return stride < 0; }))
    Fail("with a negative stride, '{}' must be known when importing", name);
  Shape sizes;
  for (const int64_t axis : axes) {
    const Variable bound = n.b.Gather(Bounds(n, name), sizes.size());
    const Variable wrapped = n.b.Select(bound < 0, bound + Dim(x, axis), bound);
    sizes.push_back(ClampedSize(wrapped, Dim(x, axis)));
  }
  return sizes;
}

struct Region {
  Region(Node& n, const Variable& x)
      : axes(n.Ints("axes")),
        strides(n.Ints("strides")),
        dropped(n.Ints("decrease_axis")),
        starts(BoundSizes(n, "starts", x, axes, strides)),
        ends(BoundSizes(n, "ends", x, axes, strides)) {
    if (starts.size() != axes.size() || ends.size() != axes.size())
      Fail("needs a start and an end for each of {} axes", axes.size());
    for (size_t k = 0; k < axes.size(); ++k) {
      // Paddle 2 saves x[::-1] with this end.
      if (n.scope.format() == Format::kPdmodel && k < strides.size() && strides[k] < 0 &&
          ends[k] == -1)
        ends[k] = -kMaxSize;
      // x[-1] is saved as x[-1:0].
      if (std::ranges::contains(dropped, axes[k]))
        ends[k] = starts[k] == -1 ? kMaxSize : starts[k] + 1;
    }
  }

  Integers axes;
  Integers strides;
  Integers dropped;
  Shape starts;
  Shape ends;
};

Results SliceArray(Node& n, bool picks_one) {
  n.Ignore({"axes", "ends", "decrease_axis"});
  return picks_one ? n.b.SliceArrayDense(n["Input"], {Bounds(n, "starts")})
                   : n.b.SliceArray(n["Input"], {Bounds(n, "starts")}, {Bounds(n, "ends")});
}

Results Slice(Node& n) {
  n.Ignore({"infer_flags"});
  const Variable x = n["Input"];
  const Integers dropped = n.Ints("decrease_axis");
  if (x.kind() == Tensor::Kind::kArray) return SliceArray(n, !dropped.empty());
  // x[i] in a loop needs no new size.
  if (!n.IsKnown("starts") && dropped.size() == 1 && dropped == n.Ints("axes")) {
    n.Ignore({"ends", "strides"});
    return n.b.Gather(x, Scalar(Bounds(n, "starts")), dropped[0]);
  }
  const Region region(n, x);
  return n.b.Slice(x, region.axes, region.starts, region.ends, {}, region.strides, dropped);
}

// x[region] = value, which broadcasts to the region as it is with axes dropped and added.
Results SetValue(Node& n) {
  n.Ignore({"dtype", "shape", "values"});
  const Variable x = n["Input"];
  const Region region(n, x);
  const Variable part = n.b.Slice(x, region.axes, region.starts, region.ends, {}, region.strides);
  const Variable seen = region.dropped.empty() ? part : n.b.Squeeze(part, region.dropped);
  Variable value = n.Has("ValueTensor") ? n["ValueTensor"] : n.Elements(x.dtype()).variable;
  while (Rank(value) > Rank(seen)) value = n.b.Squeeze(value, {0});
  value = n.b.BroadcastTo(value, seen.shape(), Range(Rank(seen) - Rank(value), Rank(seen)));
  return n.b.SliceAssign(x, Reshaped(value, part.shape()), region.axes, region.starts, region.ends,
                         region.strides);
}

// A column of indices counts as a vector.
Variable Indices(Node& n) {
  return Rank(n["Index"]) == 2 ? n.b.Squeeze(n["Index"], {1}) : n["Index"];
}

Results Gather(Node& n) {
  n.Ignore({"overwrite"});  // Of the gradient.
  return n.b.Gather(n["X"], Indices(n), n.Int("axis", 0));
}

// Without `overwrite`, the rows that are hit become the sums of their updates.
Results Scatter(Node& n) {
  const Variable index = n.b.Flatten(Indices(n));
  const Variable updates = Reshaped(n["Updates"], Joined(index.shape(), Part(n["X"].shape(), 1)));
  if (n.Flag("overwrite", true)) return n.b.ScatterAssign(n["X"], updates, index);
  const Variable zeros = n.b.FillConstant(updates.shape(), 0, "", updates.dtype());
  return n.b.ScatterAdd(n.b.ScatterAssign(n["X"], zeros, index), updates, index);
}

Results Lookup(Node& n, const Variable& ids) {
  n.Ignore({"sparse"});
  return n.b.LookupTable(n["W"], ids, n.Int("padding_idx", -1));
}

Results OneHot(Node& n) {
  n.Ignore({"allow_out_of_range"});
  return n.b.OneHot(n["X"], 1, 0, n.OneSize("depth"), -1, n.Type("dtype", Float(32)));
}

Results CtcAlign(Node& n) {
  return n.b.CtcAlign(n["Input"], n["InputLength"], n.Int("blank"), n.Flag("merge_repeated"),
                      n.Int("padding_value", 0));
}

}  // namespace

void AddIndexing(Table& table) {
  constexpr std::string_view kSlices =
      "Input starts|StartsTensor|StartsTensorList ends|EndsTensor|EndsTensorList "
      "strides|StridesTensor|StridesTensorList";
  Add(table, Folding::kMoves,
      {
          {"gather", "X Index axis|Axis", Gather},
          {"slice", kSlices, Slice},
          {"strided_slice", kSlices, Slice},
      });
  Add(table, Folding::kNever,
      {
          {"slice_array|", "Input starts ends", [](Node& n) { return SliceArray(n, false); }},
          {"slice_array_dense|", "Input starts", [](Node& n) { return SliceArray(n, true); }},
          {"set_value",
           "Input starts|StartsTensorList ends|EndsTensorList strides|StepsTensorList|steps "
           "decrease_axis|decrease_axes",
           SetValue},
          {"set_value_with_tensor|",
           "Input ValueTensor starts ends strides decrease_axis|decrease_axes", SetValue},

          {"ctc_align", "Input InputLength", CtcAlign},
          {"embedding|lookup_table_v2", "Ids W",
           [](Node& n) { return Lookup(n, n.b.ExpandDims(n["Ids"], {-1})); }},
          {"|lookup_table", "Ids W", [](Node& n) { return Lookup(n, n["Ids"]); }},
          {"gather_nd", "X Index", [](Node& n) { return n.b.GatherNd(n["X"], n["Index"]); }},
          {"index_add", "X Index AddValue",
           [](Node& n) {
             return n.b.ScatterAdd(n["X"], n["AddValue"], n["Index"], n.Int("axis"));
           }},
          {"index_select", "X Index axis|dim", Gather},
          {"masked_select", "X Mask", [](Node& n) { return n.b.MaskedSelect(n["X"], n["Mask"]); }},
          {"nonzero|where_index", "Condition", [](Node& n) { return n.b.Nonzero(n["Condition"]); }},
          {"one_hot|one_hot_v2", "X depth|depth_tensor", OneHot},
          {"scatter", "X Index|Ids Updates", Scatter},
          {"take_along_axis", "Input Index axis|Axis",
           [](Node& n) { return n.b.TakeAlongAxis(n["Input"], n["Index"], n.Int("axis")); }},
      });
}

}  // namespace tenfuse::paddle
