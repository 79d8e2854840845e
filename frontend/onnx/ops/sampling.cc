// Resize and GridSample, which read between the elements.
#include <cmath>

#include "frontend/onnx/ops/helpers.h"

namespace tenfuse::onnx {
namespace {

using X = const Variable&;

// The weight of a tap at a distance: a triangle, or Keys's cubic with the coefficient a.
Variable Weight(X distance, bool is_cubic, double a) {
  NetBuilder b = distance.builder();
  const Variable d = b.Abs(distance);
  if (!is_cubic) return b.Relu(1 - d);
  return b.Select(d <= 1, (d * (a + 2) - (a + 3)) * d * d + 1,
                  b.Select(d < 2, (((d - 5) * d + 8) * d - 4) * a, 0));
}

// One axis of a Resize. The scale is `over / under`, kept apart so that whole ratios are exact.
struct Stretch {
  int64_t axis;
  Size from;
  Size to;
  Variable over;
  Variable under;
  Size spread;  // At least the inverse of the scale, and at least 1.
  bool is_identity;
};

Variable Real(NetBuilder& b, const Operand& number) {
  return b.FillConstant({}, number, "", Float(64));
}

Stretch ByScale(Node& n, int64_t axis, double scale) {
  constexpr double kMaxScale = 1 << 20;
  if (!(scale >= 1 / kMaxScale && scale <= kMaxScale)) Fail("the scale {} is out of range", scale);
  const Size from = Dim(n[0], axis);
  Size to = 0;
  if (from.IsConstant()) {
    to = static_cast<int64_t>(std::min(static_cast<float>(scale) * static_cast<float>(from.value()),
                                       static_cast<float>(kMaxSize)));
  } else {
    const std::optional<Fractions> exact = FractionsOf(OfConstant(n.b, Tensor::View(&scale, {})));
    if (!exact)
      Fail("the scale {} needs a constant size on axis {}, which `shapes` can give", scale, axis);
    to = from * exact->numerators[0] / exact->denominator;
  }
  return {axis,         from,
          to,           Real(n.b, scale),
          Real(n.b, 1), static_cast<int64_t>(std::ceil(1 / scale)),
          scale == 1};
}

Stretch BySize(Node& n, int64_t axis, const Size& to) {
  const Size from = Dim(n[0], axis);
  return {axis,      from, to, Real(n.b, to), Real(n.b, from), Max(CeilDiv(from, Max(to, 1)), 1),
          from == to};
}

std::vector<Stretch> StretchesOf(Node& n) {
  const Integers axes = n.Ints("axes", Range(0, Rank(n[0])));
  const std::string policy =
      n.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const bool by_size = n.Has(3) && Product(n[3].shape()) != 0;
  const Reals scales = by_size           ? Reals()
                       : n.Has("scales") ? n.Get<Reals>("scales")
                                         : n.Numbers(n.opset() < 11 ? 1 : 2);
  const Shape sizes = by_size ? n.Sizes(3) : Shape();
  if (scales.size() + sizes.size() != axes.size())
    Fail("needs a scale or a size for each of {} axes", axes.size());
  std::vector<Stretch> stretches;
  for (size_t k = 0; k < axes.size(); ++k) {
    const int64_t axis = Axis(axes[k], Rank(n[0]));
    stretches.push_back(by_size ? BySize(n, axis, sizes[k]) : ByScale(n, axis, scales[k]));
  }
  if (!by_size || policy == "stretch" || axes.empty()) return stretches;
  const auto ratio = [](const Stretch& s) {
    return static_cast<double>(s.to.value()) / static_cast<double>(s.from.value());
  };
  const Stretch chosen = policy == "not_larger" ? std::ranges::min(stretches, {}, ratio)
                                                : std::ranges::max(stretches, {}, ratio);
  for (Stretch& each : stretches) {
    const Size nearest = (each.from * chosen.to * 2 + chosen.from) / (chosen.from * 2);
    each = {each.axis,    each.from,     nearest,           chosen.over,
            chosen.under, chosen.spread, chosen.is_identity};
  }
  return stretches;
}

// Where each element of the result lies in the input. `k` counts the resized axes.
Variable Places(Node& n, const std::string& transform, const Stretch& s, size_t k, size_t count) {
  NetBuilder& b = n.b;
  const Variable i = Iota(b, s.to, Float(64));
  const Variable last = Real(b, s.from - 1);
  const Variable is_single = b.Equal(s.to, 1);
  Variable centred = (i + 0.5) * s.under / s.over - 0.5;
  if (transform == "half_pixel") return centred;
  if (transform == "pytorch_half_pixel") return b.Select(is_single, 0, centred);
  if (transform == "half_pixel_symmetric") return centred + (s.from - s.to * s.under / s.over) / 2;
  if (transform == "tf_half_pixel_for_nn") return centred + 0.5;
  if (transform == "asymmetric") return i * s.under / s.over;
  if (transform == "align_corners") return b.Select(is_single, 0, i * last / (s.to - 1));
  const Variable region = As(WithSize(n.OfRank(1, 1), 0, 2 * count), Float(64));
  const Variable start = b.Gather(region, k);
  const Variable length = (b.Gather(region, count + k) - start) * last;
  return start * last + b.Select(is_single, length / 2, i * length / (s.to - 1));
}

Variable Nearest(X x, const Stretch& s, X places, const std::string& rounding) {
  NetBuilder b = x.builder();
  const Variable whole = rounding == "floor"               ? b.Floor(places)
                         : rounding == "ceil"              ? b.Ceil(places)
                         : rounding == "round_prefer_ceil" ? b.Floor(places + 0.5)
                                                           : b.Ceil(places - 0.5);
  return b.Gather(x, b.Min(b.Max(As(whole, Int(64)), 0), s.from - 1), s.axis);
}

Variable Interpolated(Node& n, X x, const Stretch& s, X places, bool is_cubic) {
  NetBuilder& b = n.b;
  const bool smooths = n.Flag("antialias");
  const Size reach = (smooths ? s.spread : 1) * (is_cubic ? 2 : 1);
  const Variable centre = Along(places, 0, 2);
  const Variable taps = b.Floor(centre) + (Iota(b, reach * 2, Float(64)) - (reach - 1));
  const Variable distance = smooths ? (taps - centre) * b.Min(s.over / s.under, 1) : taps - centre;
  Variable weights = Weight(distance, is_cubic, n.Real("cubic_coeff_a", -0.75));
  if (n.Flag("exclude_outside")) weights = b.Select((taps >= 0) & (taps < s.from), weights, 0);
  if (smooths || n.Flag("exclude_outside")) weights = weights / b.ReduceSum(weights, {1}, true);
  weights = As(weights, x.dtype());
  const Variable sources = b.Min(b.Max(As(taps, Int(64)), 0), s.from - 1);
  return b.Compute(With(x.shape(), s.axis, s.to), [&](const Variables& i) {
    return b.SumOver(reach * 2, [&](X tap) {
      return At(x, With(i, s.axis, sources(i[s.axis], tap))) * weights(i[s.axis], tap);
    });
  });
}

Results Resize(Node& n) {
  const bool is_old = n.opset() < 11;
  const std::string mode = n.Choice("mode", {"nearest", "linear", "cubic"});
  const std::string transform =
      is_old
          ? "asymmetric"
          : n.Choice("coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  const std::string rounding =
      is_old
          ? "floor"
          : n.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (is_old && mode == "nearest" && n.op() == "Resize")
    Fail("mode='nearest' is supported from opset 11 on");
  // Interpolated reads these. They mean nothing to the nearest element, or to an axis that stays.
  for (const char* name : {"antialias", "cubic_coeff_a", "exclude_outside"}) n.Ignore(name);
  if (mode != "nearest" && !IsFloat(n[0].dtype()))
    Fail("mode='{}' is supported for floats only", mode);
  const bool crops = transform == "tf_crop_and_resize";
  const std::vector<Stretch> stretches = StretchesOf(n);
  Variable x = n[0];
  Variable inside = n.b.FillConstant({}, true);
  // The last axis first: that pass gathers, and the others then read whole vectors.
  for (size_t k = stretches.size(); k-- > 0;) {
    const Stretch& s = stretches[k];
    if (s.is_identity && !transform.starts_with("tf_")) continue;
    const Variable places = Places(n, transform, s, k, stretches.size());
    x = mode == "nearest" ? Nearest(x, s, places, rounding)
                          : Interpolated(n, x, s, places, mode == "cubic");
    inside = inside & Along((places >= 0) & (places <= s.from - 1), s.axis, Rank(x));
  }
  const Variable outside = n.b.FillConstant({}, n.Real("extrapolation_value", 0), "", x.dtype());
  return crops ? n.b.Select(inside, x, outside) : x;
}

// One term of a sample: an element's coordinates, and its weight.
struct Tap {
  Variables coordinates;
  Variable weight;
};

Results GridSample(Node& n) {
  NetBuilder& b = n.b;
  const std::string mode = n.Choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string padding = n.Choice("padding_mode", {"zeros", "border", "reflection"});
  const bool aligns = n.Flag("align_corners");
  const bool is_cubic = mode.ends_with("cubic");
  const Variable x = n[0];
  const int64_t axes = Rank(x) - 2;
  if (axes < 1 || axes > 3 || !IsFloat(x.dtype()))
    Fail("it is supported for floats with 1 to 3 spatial axes");
  const Variable grid =
      As(WithSize(WithSize(n.OfRank(1, Rank(x)), 0, Dim(x, 0)), -1, axes), x.dtype());
  const Shape shape = Joined(Part(x.shape(), 0, 2), Part(grid.shape(), 1, axes + 1));
  return b.Compute(shape, [&](const Variables& i) {
    std::vector<Tap> taps = {{Part(i, 0, 2), b.FillConstant({}, 1, "", x.dtype())}};
    for (int64_t k = 0; k < axes; ++k) {
      const Size size = Dim(x, k + 2);
      const auto within = [&](X place) {
        if (padding != "reflection")
          return padding == "zeros" ? place : b.Min(b.Max(place, 0), size - 1);
        const double edge = aligns ? 0 : -0.5;
        const Size span = aligns ? Max(size - 1, 1) : size;
        return b.Min(b.Max(span - b.Abs((place - edge) % (span * 2) - span) + edge, 0), size - 1);
      };
      const Variable unit =
          At(grid, Joined(Joined({i[0]}, Part(i, 2)), {b.FillConstant({}, axes - 1 - k)})) + 1;
      Variable place = aligns ? unit / 2 * (size - 1) : (unit * size - 1) / 2;
      if (!is_cubic) place = within(place);
      if (mode == "nearest") place = b.Round(place);
      std::vector<Tap> more;
      for (const int64_t offset : is_cubic ? Range(-1, 3) : Range(0, mode == "nearest" ? 1 : 2)) {
        const Variable at = b.Floor(place) + offset;
        const Variable weight = Weight(at - place, is_cubic, -0.75);
        for (const Tap& tap : taps)
          more.push_back({Joined(tap.coordinates, {As(is_cubic ? within(at) : at, Int(64))}),
                          tap.weight * weight});
      }
      taps = more;
    }
    Variables terms;
    for (const Tap& tap : taps) {
      Variable inside = b.FillConstant({}, true);
      for (int64_t axis = 2; axis < Rank(x); ++axis)
        inside = inside & (tap.coordinates[axis] >= 0) & (tap.coordinates[axis] < Dim(x, axis));
      terms.push_back(b.Select(inside, At(x, tap.coordinates) * tap.weight, 0));
    }
    return b.Sum(terms);
  });
}

Results AffineGrid(Node& n) {
  const Shape sizes = n.Sizes(1);
  const Shape plane = Part(sizes, 2);
  const bool aligns = n.Flag("align_corners");
  const int64_t axes = std::ssize(plane);
  Variables coordinates;
  for (int64_t k = axes; k-- > 0;) {
    const Variable twice = Iota(n.b, plane[k], n[0].dtype()) * 2;
    const Variable unit = aligns ? twice / Max(plane[k] - 1, 1) - 1 : (twice + 1) / plane[k] - 1;
    coordinates.push_back(n.b.BroadcastTo(unit, plane, Integers{k}));
  }
  coordinates.push_back(n.b.FillConstant(plane, 1, "", n[0].dtype()));
  const Variable points = Reshaped(n.b.Stack(coordinates, -1), {Product(plane), axes + 1});
  return Reshaped(n.b.Matmul(points, n.OfRank(0, 3), false, true),
                  Joined(Joined(Part(sizes, 0, 1), plane), {axes}));
}

}  // namespace

void AddSampling(Table& table) {
  Add(table, Folding::kNever,
      {
          {"AffineGrid", Widened(AffineGrid)},
          {"GridSample", Widened(GridSample)},
          {"Resize", Widened(Resize)},
          {"Upsample", Widened(Resize)},
      });
}

}  // namespace tenfuse::onnx
