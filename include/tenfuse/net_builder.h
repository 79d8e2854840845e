#pragma once

#include <tenfuse/attribute.h>
#include <tenfuse/operator_families.h>
#include <tenfuse/program.h>
#include <tenfuse/schedule.h>

#include <functional>
#include <string_view>

namespace tenfuse {

// Builds a Program, one operator at a time. docs/reference.md gives their meanings.
// An operator that throws leaves the builder as it was. Copies of a builder share its graph, and
// only one thread may use them at a time.
class NetBuilder {
 public:
  using Axes = std::vector<int64_t>;
  using Sizes = tenfuse::Shape;
  using Variables = std::vector<Variable>;
  using Operands = std::vector<Operand>;
  using Text = const std::string&;
  using Branch = std::function<Variables()>;
  using Term = std::function<Operand(const Variable&)>;

  explicit NetBuilder(std::string name = "program");

  Program Build(const Variables& outputs) const;
  // The outputs are the results that nothing consumes.
  Program Build() const;

  // A size is an integer, a name, or -1 for a new symbol.
  Variable CreateInput(DType dtype, const Sizes& shape, const std::string& name = "");
  // The elements are copied.
  Variable Constant(const Tensor& value, const std::string& name = "");
  Variable FillConstant(const Sizes& shape, const Operand& value, const std::string& name = "",
                        std::optional<DType> dtype = {});
  Variable Arange(const Operand& start, const Operand& stop, const Operand& step, DType dtype) {
    return Apply("arange", {},
                 {{"start", start}, {"stop", stop}, {"step", step}, {"dtype", dtype}});
  }
  Variable Shape(const Variable& x) { return Apply("shape", {x}); }

  // Random numbers.
  Variable GaussianRandom(const Sizes& shape, double mean = 0.0, double std = 1.0, int64_t seed = 0,
                          DType dtype = DType::kFloat32) {
    return Apply(
        "gaussian_random", {},
        {{"shape", shape}, {"mean", mean}, {"std", std}, {"seed", seed}, {"dtype", dtype}});
  }
  Variable UniformRandom(const Sizes& shape, double min = -1.0, double max = 1.0, int64_t seed = 0,
                         DType dtype = DType::kFloat32, int64_t diag_num = 0, int64_t diag_step = 0,
                         double diag_val = 1.0) {
    return Apply("uniform_random", {},
                 {{"shape", shape},
                  {"min", min},
                  {"max", max},
                  {"seed", seed},
                  {"dtype", dtype},
                  {"diag_num", diag_num},
                  {"diag_step", diag_step},
                  {"diag_val", diag_val}});
  }
  Variable RandInt(const Sizes& shape, int64_t min = 0, int64_t max = 0, int64_t seed = 0,
                   DType dtype = DType::kInt64) {
    return Apply("randint", {},
                 {{"shape", shape}, {"min", min}, {"max", max}, {"seed", seed}, {"dtype", dtype}});
  }

// Pointwise, one input.
#define TENFUSE_DECLARE(Method, name, text) \
  Variable Method(const Operand& x) { return Apply(name, {x}); }
  TENFUSE_UNARY_OPERATORS(TENFUSE_DECLARE)
#undef TENFUSE_DECLARE
  Variable Gelu(const Variable& x, bool approximate = false) {
    return Apply("gelu", {x}, {{"approximate", approximate}});
  }
  Variable Relu6(const Variable& a, const Operand& threshold = 6.0) {
    return Apply("relu6", {a}, {{"threshold", threshold}});
  }
  Variable Clip(const Variable& x, const std::optional<Operand>& min = {},
                const std::optional<Operand>& max = {}) {
    return Apply("clip", {x}, {{"min", min}, {"max", max}});
  }
  Variable Scale(const Variable& x, const Operand& scale = 1.0, const Operand& bias = 0.0,
                 bool bias_after_scale = true) {
    return Apply("scale", {x},
                 {{"scale", scale}, {"bias", bias}, {"bias_after_scale", bias_after_scale}});
  }
  Variable Increment(const Variable& x, const Operand& value = 1) {
    return Apply("increment", {x}, {{"value", value}});
  }
  Variable DropoutInfer(const Variable& x, double dropout_prob = 0.5,
                        Text dropout_implementation = "downgrade_in_infer") {
    return Apply(
        "dropout_infer", {x},
        {{"dropout_prob", dropout_prob}, {"dropout_implementation", dropout_implementation}});
  }
  Variable Cast(const Operand& x, DType dtype) { return Apply("cast", {x}, {{"dtype", dtype}}); }
  Variable BitcastConvert(const Variable& x, DType dtype) {
    return Apply("bitcast_convert", {x}, {{"dtype", dtype}});
  }

// Pointwise, two inputs.
#define TENFUSE_DECLARE(Method, name, text)                                \
  Variable Method(const Operand& x, const Operand& y, int64_t axis = -1) { \
    return Apply(name, {x, y}, {{"axis", axis}});                          \
  }
  TENFUSE_BINARY_OPERATORS(TENFUSE_DECLARE)
#undef TENFUSE_DECLARE
  Variable Remainder(const Operand& x, const Operand& y, int64_t axis = -1) {
    return Mod(x, y, axis);
  }

  // Other pointwise operators.
  Variable Select(const Operand& condition, const Operand& true_value, const Operand& false_value) {
    return Apply("select", {condition, true_value, false_value});
  }
  Variable Sum(const Variables& inputs) { return Apply("sum", {inputs.begin(), inputs.end()}); }
  Variable IsClose(const Operand& x, const Operand& y, double rtol = 1e-5, double atol = 1e-8,
                   bool equal_nan = false) {
    return Apply("isclose", {x, y}, {{"rtol", rtol}, {"atol", atol}, {"equal_nan", equal_nan}});
  }
  Variable Allclose(const Operand& x, const Operand& y, double rtol = 1e-5, double atol = 1e-8,
                    bool equal_nan = false) {
    return Apply("allclose", {x, y}, {{"rtol", rtol}, {"atol", atol}, {"equal_nan", equal_nan}});
  }
  Variable BceLoss(const Variable& input, const Variable& label) {
    return Apply("bce_loss", {input, label});
  }
  Variable ReluGrad(const Variable& dout, const Variable& x) {
    return Apply("relu_grad", {dout, x});
  }
  Variables ElementwiseAddGrad(const Variable& dout, const Variable& x, const Variable& y,
                               int64_t axis = -1) {
    return ApplyMany("elementwise_add_grad", {dout, x, y}, {{"axis", axis}});
  }

// Reductions.
#define TENFUSE_DECLARE(Method, name, text)                                         \
  Variable Method(const Variable& x, const Axes& axes = {}, bool keepdim = false) { \
    return Apply(name, {x}, {{"axes", axes}, {"keepdim", keepdim}});                \
  }
  TENFUSE_REDUCTION_OPERATORS(TENFUSE_DECLARE)
#undef TENFUSE_DECLARE
  Variable Argmax(const Variable& x, int64_t axis, bool keep_dim = false) {
    return Apply("argmax", {x}, {{"axis", axis}, {"keepdim", keep_dim}});
  }
  Variable Argmin(const Variable& x, int64_t axis, bool keep_dim = false) {
    return Apply("argmin", {x}, {{"axis", axis}, {"keepdim", keep_dim}});
  }
  // "sum", "mean" or "none", which Paddle numbers from 0.
  Variable IdentityLoss(const Variable& x, Text reduction = "none") {
    return Apply("identity_loss", {x}, {{"reduction", reduction}});
  }
  Variable IdentityLoss(const Variable& x, int64_t reduction);

  // Scans.
  Variable Cumsum(const Variable& x, std::optional<int64_t> axis = {}, bool exclusive = false,
                  bool reverse = false) {
    return Apply("cumsum", {x}, {{"axis", axis}, {"exclusive", exclusive}, {"reverse", reverse}});
  }
  Variable Cumprod(const Variable& x, std::optional<int64_t> dim = {}, bool exclusive = false,
                   bool reverse = false) {
    return Apply("cumprod", {x}, {{"axis", dim}, {"exclusive", exclusive}, {"reverse", reverse}});
  }
  Variable Logcumsumexp(const Variable& x, std::optional<int64_t> axis = {}, bool exclusive = false,
                        bool reverse = false) {
    return Apply("logcumsumexp", {x},
                 {{"axis", axis}, {"exclusive", exclusive}, {"reverse", reverse}});
  }
  Variables Cummax(const Variable& x, std::optional<int64_t> axis = {},
                   DType dtype = DType::kInt64) {
    return ApplyMany("cummax", {x}, {{"axis", axis}, {"dtype", dtype}});
  }
  Variables Cummin(const Variable& x, std::optional<int64_t> axis = {},
                   DType dtype = DType::kInt64) {
    return ApplyMany("cummin", {x}, {{"axis", axis}, {"dtype", dtype}});
  }

  // Ordering.
  Variable Sort(const Variable& operand, int64_t axis = -1, bool is_ascend = true) {
    return Apply("sort", {operand}, {{"axis", axis}, {"is_ascend", is_ascend}});
  }
  Variables ArgSort(const Variable& operand, int64_t axis = -1, bool is_ascend = true) {
    return ApplyMany("argsort", {operand}, {{"axis", axis}, {"is_ascend", is_ascend}});
  }
  Variables TopK(const Variable& x, const Size& k, int64_t axis = -1, bool largest = true) {
    return ApplyMany("top_k", {x}, {{"k", k}, {"axis", axis}, {"largest", largest}});
  }
  Variables Kthvalue(const Variable& x, const Size& k, int64_t axis = -1, bool keepdim = false) {
    return ApplyMany("kthvalue", {x}, {{"k", k}, {"axis", axis}, {"keepdim", keepdim}});
  }

  // Shape and layout.
  Variable Reshape(const Variable& x, const Sizes& shape) {
    return Apply("reshape", {x}, {{"shape", shape}});
  }
  Variable Flatten(const Variable& x, int64_t start_axis = 0, int64_t stop_axis = -1) {
    return Apply("flatten", {x}, {{"start_axis", start_axis}, {"stop_axis", stop_axis}});
  }
  Variable Squeeze(const Variable& a, const Axes& axes = {}) {
    return Apply("squeeze", {a}, {{"axes", axes}});
  }
  Variable ExpandDims(const Variable& x, const Axes& axes) {
    return Apply("expand_dims", {x}, {{"axes", axes}});
  }
  Variable Transpose(const Variable& x, const Axes& axis) {
    return Apply("transpose", {x}, {{"axes", axis}});
  }
  Variable Reverse(const Variable& x, const Axes& axis) {
    return Apply("reverse", {x}, {{"axes", axis}});
  }
  Variable BroadcastTo(const Variable& x, const Sizes& out_shape,
                       const std::optional<Axes>& broadcast_axes = {}) {
    return Apply("broadcast_to", {x}, {{"shape", out_shape}, {"axes", broadcast_axes}});
  }
  Variable Concat(const Variables& xs, int64_t axis = 0) {
    return Apply("concat", {xs.begin(), xs.end()}, {{"axis", axis}});
  }
  Variable Stack(const Variables& xs, int64_t axis = 0) {
    return Apply("stack", {xs.begin(), xs.end()}, {{"axis", axis}});
  }
  Variables Split(const Variable& x, const Sizes& num_or_sections, int64_t axis = 0) {
    return ApplyMany("split", {x}, {{"sections", num_or_sections}, {"axis", axis}});
  }
  Variable Repeat(const Variable& x, const Size& repeats, int64_t axis) {
    return Apply("repeat", {x}, {{"repeats", repeats}, {"axis", axis}});
  }
  Variable Tile(const Variable& x, const Sizes& repeat_times) {
    return Apply("tile", {x}, {{"repeat_times", repeat_times}});
  }
  Variable Pad(const Variable& x, const Sizes& pad, Text mode = "constant",
               const Operand& value = 0.0) {
    return Apply("pad", {x}, {{"pad", pad}, {"mode", mode}, {"value", value}});
  }
  Variable Tril(const Variable& x, const Size& diagonal = 0) {
    return Apply("tril", {x}, {{"diagonal", diagonal}});
  }
  Variable Triu(const Variable& x, const Size& diagonal = 0) {
    return Apply("triu", {x}, {{"diagonal", diagonal}});
  }
  Variable FillDiagonal(const Variable& x, const Operand& value, int64_t offset = 0,
                        bool wrap = false) {
    return Apply("fill_diagonal", {x}, {{"value", value}, {"offset", offset}, {"wrap", wrap}});
  }
  Variable Flip(const Variable& x, const Axes& axes) { return Reverse(x, axes); }

  // Indexing.
  Variable Slice(const Variable& x, const Axes& axes, const Sizes& starts, const Sizes& ends,
                 const Axes& infer_flags = {}, const Axes& strides = {},
                 const Axes& decrease_axis = {}) {
    return Apply("slice", {x},
                 {{"axes", axes},
                  {"starts", starts},
                  {"ends", ends},
                  {"infer_flags", infer_flags},
                  {"strides", strides},
                  {"decrease_axis", decrease_axis}});
  }
  Variable SliceAssign(const Variable& x, const Variable& assign, const Axes& axes,
                       const Sizes& starts, const Sizes& ends, const Axes& strides = {}) {
    return Apply("slice_assign", {x, assign},
                 {{"axes", axes}, {"starts", starts}, {"ends", ends}, {"strides", strides}});
  }
  Variable Gather(const Variable& x, const Operand& index, int64_t axis = 0) {
    return Apply("gather", {x, index}, {{"axis", axis}});
  }
  Variable TakeAlongAxis(const Variable& arr, const Variable& indices, int64_t axis) {
    return Apply("take_along_axis", {arr, indices}, {{"axis", axis}});
  }
  Variable GatherNd(const Variable& x, const Variable& index) {
    return Apply("gather_nd", {x, index});
  }
  Variable ScatterAssign(const Variable& x, const Variable& updates, const Variable& index,
                         int64_t axis = 0) {
    return Apply("scatter_assign", {x, updates, index}, {{"axis", axis}});
  }
  Variable ScatterAdd(const Variable& x, const Variable& updates, const Variable& index,
                      int64_t axis = 0) {
    return Apply("scatter_add", {x, updates, index}, {{"axis", axis}});
  }
  Variable LookupTable(const Variable& table, const Variable& ids, int64_t padding_idx) {
    return Apply("lookup_table", {table, ids}, {{"padding_idx", padding_idx}});
  }
  Variable OneHot(const Variable& indices, const Operand& on_value, const Operand& off_value,
                  const Size& depth, int64_t axis = -1, DType dtype = DType::kFloat32) {
    return Apply("one_hot", {indices, on_value, off_value},
                 {{"depth", depth}, {"axis", axis}, {"dtype", dtype}});
  }
  Variable Nonzero(const Variable& x) { return Apply("nonzero", {x}); }
  Variable MaskedSelect(const Variable& x, const Variable& mask) {
    return Apply("masked_select", {x, mask});
  }
  Variables CtcAlign(const Variable& input, const std::optional<Variable>& input_length = {},
                     int64_t blank = 0, bool merge_repeated = true, int64_t padding_value = 0) {
    return ApplyMany(
        "ctc_align", Given({input, input_length}),
        {{"blank", blank}, {"merge_repeated", merge_repeated}, {"padding_value", padding_value}});
  }

  // Sparse rows.
  Variable SelectedRows(const Variable& rows, const Variable& value, const Size& height) {
    return Apply("selected_rows", {rows, value}, {{"height", height}});
  }
  Variable ToDense(const Variable& x) { return Apply("to_dense", {x}); }

  // Tensor arrays.
  Variable CreateArray(DType dtype, const Variables& initialized_list = {}) {
    return Apply("create_array", {initialized_list.begin(), initialized_list.end()},
                 {{"dtype", dtype}});
  }
  Variable ArrayWrite(const Variable& x, const Operand& i,
                      const std::optional<Variable>& array = {}) {
    return Apply("array_write", Given({x, i, array}));
  }
  Variable ArrayRead(const Variable& array, const Operand& i) {
    return Apply("array_read", {array, i});
  }
  Variable ArrayLength(const Variable& array) { return Apply("array_length", {array}); }
  Variables ArrayToTensor(const Variable& x, int64_t axis = 1, bool use_stack = false) {
    return ApplyMany("array_to_tensor", {x}, {{"axis", axis}, {"use_stack", use_stack}});
  }
  // Of a list of positions, or of an integer tensor, only the first counts.
  Variable SliceArray(const Variable& input, const Operands& starts, const Operands& ends);
  Variable SliceArrayDense(const Variable& input, const Operands& starts);

  // Linear algebra.
  Variable Matmul(const Variable& x, const Variable& y, bool transpose_x = false,
                  bool transpose_y = false, double alpha = 1.0) {
    return Apply("matmul", {x, y},
                 {{"transpose_x", transpose_x}, {"transpose_y", transpose_y}, {"alpha", alpha}});
  }
  Variable Mul(const Variable& x, const Variable& y, int64_t x_num_col_dims = 1,
               int64_t y_num_col_dims = 1, bool is_infer = false) {
    return Apply("mul", {x, y},
                 {{"x_num_col_dims", x_num_col_dims},
                  {"y_num_col_dims", y_num_col_dims},
                  {"is_infer", is_infer}});
  }
  Variable Cross(const Variable& x, const Variable& y, std::optional<int64_t> axis = {}) {
    return Apply("cross", {x, y}, {{"axis", axis}});
  }
  Variable Cholesky(const Variable& x, bool upper = false) {
    return Apply("cholesky", {x}, {{"upper", upper}});
  }
  Variable TriangularSolve(const Variable& input1, const Variable& input2, bool left_side = true,
                           bool upper = false, bool transpose_a = false,
                           bool unit_diagonal = false) {
    return Apply("triangular_solve", {input1, input2},
                 {{"left_side", left_side},
                  {"upper", upper},
                  {"transpose_a", transpose_a},
                  {"unit_diagonal", unit_diagonal}});
  }

  // Neural networks.
  Variable Conv2d(const Variable& x, const Variable& w, const Sizes& strides = {1, 1},
                  const Sizes& paddings = {0, 0}, const Sizes& dilations = {1, 1},
                  int64_t groups = 1, Text data_format = "NCHW",
                  Text padding_algorithm = "EXPLICIT") {
    return Apply("conv2d", {x, w},
                 Windows(strides, paddings, dilations, groups, data_format, padding_algorithm));
  }
  Variable DepthwiseConv2d(const Variable& x, const Variable& w, const Sizes& strides = {1, 1},
                           const Sizes& paddings = {0, 0}, const Sizes& dilations = {1, 1},
                           int64_t groups = 1, Text data_format = "NCHW",
                           Text padding_algorithm = "EXPLICIT") {
    return Apply("depthwise_conv2d", {x, w},
                 Windows(strides, paddings, dilations, groups, data_format, padding_algorithm));
  }
  Variable Conv3d(const Variable& x, const Variable& w, const Sizes& strides = {1, 1, 1},
                  const Sizes& paddings = {0, 0, 0}, const Sizes& dilations = {1, 1, 1},
                  int64_t groups = 1, Text data_format = "NCDHW",
                  Text padding_algorithm = "EXPLICIT") {
    return Apply("conv3d", {x, w},
                 Windows(strides, paddings, dilations, groups, data_format, padding_algorithm));
  }
  Variable Conv(const Variable& x, const Variable& w, const Sizes& strides = {1, 1},
                const Sizes& paddings = {0, 0}, const Sizes& dilations = {1, 1}, int64_t groups = 1,
                Text conv_type = "forward", Text data_format = "NCHW",
                Text padding_algorithm = "EXPLICIT", const Sizes& output_shape = {}) {
    auto attributes = Windows(strides, paddings, dilations, groups, data_format, padding_algorithm);
    attributes.insert(attributes.end(), {{"conv_type", conv_type}, {"output_shape", output_shape}});
    return Apply("conv", {x, w}, attributes);
  }
  Variable ScaledDotProductAttention(const Variable& q, const Variable& k, const Variable& v,
                                     const std::optional<Variable>& mask = {},
                                     bool is_causal = false, std::optional<double> scale = {}) {
    return Apply("scaled_dot_product_attention", Given({q, k, v, mask}),
                 {{"is_causal", is_causal}, {"scale", scale}});
  }
  Variable Pool2d(const Variable& x, Text pooling_type, const Sizes& kernel_size,
                  const Sizes& stride = {1, 1}, const Sizes& padding = {0, 0},
                  bool ceil_mode = false, bool exclusive = true, bool global_pooling = false,
                  Text data_format = "NCHW", bool adaptive = false,
                  Text padding_algorithm = "EXPLICIT") {
    return Apply("pool2d", {x},
                 {{"pooling_type", pooling_type},
                  {"kernel_size", kernel_size},
                  {"stride", stride},
                  {"padding", padding},
                  {"ceil_mode", ceil_mode},
                  {"exclusive", exclusive},
                  {"global_pooling", global_pooling},
                  {"data_format", data_format},
                  {"adaptive", adaptive},
                  {"padding_algorithm", padding_algorithm}});
  }
  Variable Pool2dGrad(const Variable& x, const Variable& y, const Variable& dy, Text pooling_type,
                      const Sizes& kernel_size, const Sizes& stride = {1, 1},
                      const Sizes& padding = {0, 0}, bool ceil_mode = false, bool exclusive = true,
                      bool global_pooling = false, Text data_format = "NCHW", bool adaptive = false,
                      Text padding_algorithm = "EXPLICIT") {
    return Apply("pool2d_grad", {x, y, dy},
                 {{"pooling_type", pooling_type},
                  {"kernel_size", kernel_size},
                  {"stride", stride},
                  {"padding", padding},
                  {"ceil_mode", ceil_mode},
                  {"exclusive", exclusive},
                  {"global_pooling", global_pooling},
                  {"data_format", data_format},
                  {"adaptive", adaptive},
                  {"padding_algorithm", padding_algorithm}});
  }
  Variable LpPool2d(const Variable& x, double norm_type, const Sizes& kernel_size,
                    const std::optional<Sizes>& stride = {}, const Sizes& padding = {0, 0},
                    bool ceil_mode = false, Text data_format = "NCHW") {
    return Apply("lp_pool2d", {x},
                 {{"norm_type", norm_type},
                  {"kernel_size", kernel_size},
                  {"stride", stride},
                  {"padding", padding},
                  {"ceil_mode", ceil_mode},
                  {"data_format", data_format}});
  }
  Variable Resize(const Variable& x, const Sizes& out_shape, Text mode = "bilinear") {
    return Apply("resize", {x}, {{"out_shape", out_shape}, {"mode", mode}});
  }
  Variables BatchNorm(const Variable& x, const Variable& scale, const Variable& bias,
                      const Variable& mean, const Variable& variance, double epsilon = 1e-5,
                      double momentum = 0.9, Text data_layout = "NCHW", bool is_test = false) {
    return ApplyMany("batchnorm", {x, scale, bias, mean, variance},
                     {{"epsilon", epsilon},
                      {"momentum", momentum},
                      {"data_layout", data_layout},
                      {"is_test", is_test}});
  }
  Variables BatchNormGrad(const Variable& dy, const Variable& x, const Variable& scale,
                          const Variable& save_mean, const Variable& save_variance,
                          double epsilon = 1e-5, Text data_layout = "NCHW") {
    return ApplyMany("batch_norm_grad", {dy, x, scale, save_mean, save_variance},
                     {{"epsilon", epsilon}, {"data_layout", data_layout}});
  }
  Variable ClipByNorm(const Variable& x, double max_norm) {
    return Apply("clip_by_norm", {x}, {{"max_norm", max_norm}});
  }
  Variable Softmax(const Variable& x, const Axes& axes = {-1}) {
    return Apply("softmax", {x}, {{"axes", axes}});
  }
  Variable LogSoftmax(const Variable& x, int64_t axis = -1) {
    return Apply("log_softmax", {x}, {{"axes", Axes{axis}}});
  }
  Variable LayerNorm(const Variable& x, const std::optional<Variable>& scale = {},
                     const std::optional<Variable>& bias = {}, double epsilon = 1e-5,
                     int64_t begin_norm_axis = -1) {
    return Apply("layer_norm", Given({x, scale, bias}),
                 {{"scale", scale.has_value()},
                  {"bias", bias.has_value()},
                  {"epsilon", epsilon},
                  {"begin_norm_axis", begin_norm_axis}});
  }
  Variable RmsNorm(const Variable& x, const std::optional<Variable>& scale = {},
                   double epsilon = 1e-5, int64_t begin_norm_axis = -1) {
    return Apply("rms_norm", Given({x, scale}),
                 {{"scale", scale.has_value()},
                  {"bias", false},
                  {"epsilon", epsilon},
                  {"begin_norm_axis", begin_norm_axis}});
  }

  // Control flow. Only the chosen branch runs. A loop's functions may be traced more than once.
  Variables Cond(const Variable& predicate, const Branch& if_true, const Branch& if_false);
  Variables WhileLoop(const std::function<Variable(const Variables&)>& condition,
                      const std::function<Variables(const Variables&)>& body,
                      const Variables& values);

  // A tensor whose element at each index is body(index). The body is called once, to trace it.
  Variable Compute(const Sizes& shape, const std::function<Operand(const Variables&)>& body,
                   const std::string& name = "", const std::optional<Schedule>& schedule = {});
  Variable Element(const Variable& x, const std::vector<Operand>& indices);
  bool IsTracing() const;
#define TENFUSE_DECLARE(Method, name, text)                  \
  Variable Method(const Operand& extent, const Term& body) { \
    return ReduceOver(name, extent, body);                   \
  }
  TENFUSE_TRACED_REDUCTIONS(TENFUSE_DECLARE)
#undef TENFUSE_DECLARE

 private:
  friend class Variable;
  explicit NetBuilder(std::shared_ptr<BuilderState> state) : state_(std::move(state)) {}
  // Runs the operator's strategy, which is in hlir/ops/, and records the operation.
  Variables ApplyMany(Text name, const Operands& operands,
                      const std::vector<Attribute>& attributes = {});
  Variable Apply(Text name, const Operands& operands,
                 const std::vector<Attribute>& attributes = {});
  static Operands Given(const std::vector<std::optional<Operand>>& operands);
  static std::vector<Attribute> Windows(const Sizes& strides, const Sizes& paddings,
                                        const Sizes& dilations, int64_t groups, Text data_format,
                                        Text padding_algorithm) {
    return {{"strides", strides},         {"paddings", paddings},
            {"dilations", dilations},     {"groups", groups},
            {"data_format", data_format}, {"padding_algorithm", padding_algorithm}};
  }
  Variable ReduceOver(const std::string& name, const Operand& extent, const Term& body);

  std::shared_ptr<BuilderState> state_;
};

template <typename... Indices>
Variable Variable::operator()(const Indices&... indices) const {
  return builder().Element(*this, {Operand(indices)...});
}

// Each operator is the builder's method of the same meaning. Both sides match exactly, so that C++
// never prefers a reversed ==.
#define TENFUSE_OPERATOR(symbol, Method)                      \
  template <std::convertible_to<Operand> T>                   \
  Variable operator symbol(const Variable& x, const T& y) {   \
    return x.builder().Method(x, y);                          \
  }                                                           \
  template <typename T>                                       \
    requires std::is_arithmetic_v<T> || std::same_as<T, Size> \
  Variable operator symbol(const T& x, const Variable& y) {   \
    return y.builder().Method(x, y);                          \
  }
TENFUSE_OPERATOR(+, Add)
TENFUSE_OPERATOR(-, Subtract)
TENFUSE_OPERATOR(*, Multiply)
TENFUSE_OPERATOR(/, Divide)
TENFUSE_OPERATOR(%, Mod)
TENFUSE_OPERATOR(&, BitwiseAnd)
TENFUSE_OPERATOR(|, BitwiseOr)
TENFUSE_OPERATOR(^, BitwiseXor)
TENFUSE_OPERATOR(<<, LeftShift)
TENFUSE_OPERATOR(>>, RightShift)
TENFUSE_OPERATOR(==, Equal)
TENFUSE_OPERATOR(!=, NotEqual)
TENFUSE_OPERATOR(<, LessThan)
TENFUSE_OPERATOR(<=, LessEqual)
TENFUSE_OPERATOR(>, GreaterThan)
TENFUSE_OPERATOR(>=, GreaterEqual)
#undef TENFUSE_OPERATOR
inline Variable operator-(const Variable& x) { return x.builder().Negative(x); }
inline Variable operator~(const Variable& x) { return x.builder().BitwiseNot(x); }

}  // namespace tenfuse
