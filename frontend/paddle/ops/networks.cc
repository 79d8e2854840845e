// Products, windows and normalisation.
#include <cmath>

#include "frontend/paddle/operators.h"

namespace tenfuse::paddle {
namespace {

Results Matmul(Node& n) {
  n.Ignore({"head_number"});
  return n.b.Matmul(n["X"], n["Y"], n.Flag("transpose_x"), n.Flag("transpose_y"),
                    n.Real("alpha", 1));
}

Results Mul(Node& n) {
  return n.b.Mul(n["X"], n["Y"], n.Int("x_num_col_dims", 1), n.Int("y_num_col_dims", 1));
}

Results Cross(Node& n) {
  constexpr int64_t kNoAxis = 9;
  const int64_t axis = n.Int("axis", kNoAxis);
  return n.b.Cross(n["X"], n["Y"], axis == kNoAxis ? std::nullopt : std::optional(axis));
}

Results TriangularSolve(Node& n) {
  return n.b.TriangularSolve(n["X"], n["Y"], true, n.Flag("upper"), n.Flag("transpose"),
                             n.Flag("unitriangular"));
}

// Paddle pairs the two ends of each axis, where the builder lists all the fronts first.
Shape Paddings(Node& n, size_t axes) {
  const Shape given = n.Sizes("paddings");
  if (given.size() == axes) return Joined(given, given);
  if (given.size() != 2 * axes) Fail("{} paddings do not fit {} axes", given.size(), axes);
  Shape ordered;
  for (size_t i = 0; i < 2 * axes; ++i) ordered.push_back(given[i % axes * 2 + i / axes]);
  return ordered;
}

std::string Layout(Node& n) { return n.IsChannelsLast() ? "NHWC" : "NCHW"; }
std::string Algorithm(Node& n) { return n.Text("padding_algorithm", "EXPLICIT"); }

// Paddle's have their channels first in either layout.
Variable Filters(Node& n) { return MovedAxis(n["Filter"], 1, n.IsChannelsLast() ? -1 : 1); }

Results Convolve(Node& n) {
  const Shape strides = n.Sizes("strides");
  Shape dilations = n.Sizes("dilations");
  if (Algorithm(n) == "SAME") dilations.assign(dilations.size(), 1);  // As Paddle does.
  return n.b.Conv(n["Input"], Filters(n), strides, Paddings(n, strides.size()), dilations,
                  n.Int("groups", 1), "forward", Layout(n), Algorithm(n));
}

// The gradient of the convolution that takes the result's shape to the input's.
Results ConvolveTransposed(Node& n) {
  const Variable x = n["Input"];
  const Shape strides = n.Sizes("strides");
  const Shape dilations = n.Sizes("dilations");
  const Shape stated = n.Sizes("output_size");
  Shape extra = n.Sizes("output_padding");
  if (extra.empty()) extra = {0, 0};
  if (strides.size() != 2 || dilations.size() != 2 || extra.size() != 2)
    Fail("strides, dilations and output_padding need 2 entries each");
  if (Algorithm(n) != "EXPLICIT") Fail("padding_algorithm '{}' is not supported", Algorithm(n));
  const Shape pads = Paddings(n, 2);
  const int64_t groups = n.Int("groups", 1);
  Shape plane;
  for (const int k : {0, 1}) {
    plane.push_back((Dim(x, k + (n.IsChannelsLast() ? 1 : 2)) - 1) * strides[k] + extra[k] +
                    (Dim(n["Filter"], k + 2) - 1) * dilations[k] + 1 - pads[k] - pads[k + 2]);
  }
  if (!stated.empty()) plane = stated;
  plane.insert(n.IsChannelsLast() ? plane.end() : plane.begin(), Dim(n["Filter"], 1) * groups);
  return n.b.Conv(Filters(n), x, strides, pads, dilations, groups, "backward_data", Layout(n),
                  "EXPLICIT", Joined({Dim(x, 0)}, plane));
}

Results Pool(Node& n) {
  for (const int64_t dilation : n.Ints("dilations")) {
    if (dilation != 1) Fail("dilations are not supported");
  }
  return n.b.Pool2d(n["X"], n.Text("pooling_type", "max"), n.Sizes("kernel_size"),
                    n.Sizes("strides"), Paddings(n, 2), n.Flag("ceil_mode"),
                    n.Flag("exclusive", true), n.Flag("global_pooling"), Layout(n),
                    n.Flag("adaptive"), Algorithm(n));
}

Results LpPool(Node& n) {
  n.Ignore({"pooling_type", "exclusive"});
  if (Algorithm(n) == "SAME") Fail("padding_algorithm 'SAME' is not supported");
  return n.b.LpPool2d(n["X"], n.Real("norm_type"), n.Sizes("kernel_size"), n.Sizes("strides"),
                      Paddings(n, 2), n.Flag("ceil_mode"), Layout(n));
}

// Paddle samples by the scale itself, so that has to be the ratio of the sizes.
Size Scaled(const Size& size, double scale) {
  const double factor = size.IsConstant() ? scale * static_cast<double>(size.value()) : scale;
  if (std::trunc(factor) != factor || factor < 1 || factor > kMaxSize)
    Fail("the scale {} does not take size {} to a whole number", scale, size.ToString());
  return (size.IsConstant() ? 1 : size) * static_cast<int64_t>(factor);
}

Results Interpolate(Node& n) {
  const std::string mode = n.Text("interp_method");
  const bool is_shifted = n.Int("align_mode", 1) == 1 && mode == "bilinear";
  if (n.Flag("align_corners") || is_shifted)
    Fail("align_corners, and align_mode 1, are not supported");
  const int64_t channels = n.IsChannelsLast() ? -1 : 1;
  const Variable x = MovedAxis(n["X"], channels, 1);
  const Reals scales = n.Numbers("scale");
  n.Ignore({"out_d", "OutSize"});
  Shape plane = {n.Int("out_h", -1), n.Int("out_w", -1)};
  if (n.Has("SizeTensor") || n.Has("OutSize")) {
    plane = n.Sizes(n.Has("SizeTensor") ? "SizeTensor" : "OutSize");
  } else if (!scales.empty() && scales[0] > 0) {
    plane = {Scaled(Dim(x, 2), scales[0]), Scaled(Dim(x, 3), scales.back())};
  }
  return MovedAxis(n.b.Resize(x, plane, mode), 1, channels);
}

Results BatchNorm(Node& n) {
  const Variable x = MovedAxis(n["X"], n.IsChannelsLast() ? -1 : 1, 1);
  const Variable image =
      Rank(x) == 4 ? x : Reshaped(x, {Dim(x, 0), Dim(x, 1), 1, Product(Part(x.shape(), 2))});
  const Variable mean = n["Mean"];
  const auto given_or = [&](Node::Key name, int value) {
    return n.Has(name) ? n[name] : n.b.FillConstant(mean.shape(), value, "", mean.dtype());
  };
  const bool is_frozen = !n.Flag("trainable_statistics") && n.Flag("is_test");
  const Variable y = n.b.BatchNorm(image, given_or("Scale", 1), given_or("Bias", 0), mean,
                                   n["Variance"], n.Real("epsilon"), n.Real("momentum", 0.9),
                                   "NCHW", n.Flag("use_global_stats") || is_frozen)[0];
  return MovedAxis(Reshaped(y, x.shape()), 1, n.IsChannelsLast() ? -1 : 1);
}

Results LayerNorm(Node& n) {
  const Variable x = n["X"];
  const int64_t axis = Axis(n.Int("begin_norm_axis"), Rank(x));
  const auto unflattened = [&](Node::Key name) {
    return n.Has(name) ? std::optional(Reshaped(n[name], Part(x.shape(), axis))) : std::nullopt;
  };
  return n.b.LayerNorm(x, unflattened("Scale"), unflattened("Bias"), n.Real("epsilon"), axis);
}

Results Softmax(Node& n) {
  n.Ignore({"data_format"});
  return n.b.Softmax(n["X"], {n.Int("axis", -1)});
}

}  // namespace

void AddNetworks(Table& table) {
  constexpr std::string_view kPools = "X|x kernel_size|ksize";
  constexpr std::string_view kResizes = "X OutSize SizeTensor scale|Scale data_format|data_layout";
  constexpr std::string_view kBatchNorms = "X Mean Variance Scale Bias data_format|data_layout";
  Add(table, Folding::kNever,
      {
          {"bmm", "X Y", Matmul},
          {"matmul|matmul_v2|matmul",
           "X Y transpose_x|trans_x|transpose_X transpose_y|trans_y|transpose_Y", Matmul},
          {"matmul_with_flatten|mul", "X Y", Mul},
          {"cholesky", "X", [](Node& n) { return n.b.Cholesky(n["X"], n.Flag("upper")); }},
          {"cross", "X Y axis|dim", Cross},
          {"triangular_solve", "X Y", TriangularSolve},

          {"conv2d", "Input Filter", Convolve},
          {"conv3d", "Input Filter", Convolve},
          {"depthwise_conv2d", "Input Filter", Convolve},
          {"conv2d_transpose", "Input Filter output_size", ConvolveTransposed},
          {"depthwise_conv2d_transpose", "Input Filter output_size", ConvolveTransposed},
          {"lp_pool2d", kPools, LpPool},
          {"max_pool2d_with_index", kPools, Pool},
          {"pool2d", kPools, Pool},
          {"bicubic_interp|bicubic_interp_v2", kResizes, Interpolate},
          {"bilinear_interp|bilinear_interp_v2|bilinear_interp", kResizes, Interpolate},
          {"nearest_interp|nearest_interp_v2|nearest_interp", kResizes, Interpolate},

          {"batch_norm", kBatchNorms, BatchNorm},
          {"sync_batch_norm", kBatchNorms, BatchNorm},
          {"layer_norm", "X Scale Bias", LayerNorm},
          {"log_softmax", "X", [](Node& n) { return n.b.LogSoftmax(n["X"], n.Int("axis", -1)); }},
          {"softmax", "X", Softmax},
      });
}

}  // namespace tenfuse::paddle
