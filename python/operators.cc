#include "arrays.h"
#include "reference.h"

namespace tenfuse::python {
namespace {

using namespace nb::literals;
using B = NetBuilder;
using Axes = B::Axes;
using Positions = std::variant<B::Operands, Variable>;

std::optional<DType> OptionalDType(nb::handle dtype) {
  return dtype.is_none() || dtype.equal(nb::str("")) ? std::nullopt : std::optional(ToDType(dtype));
}

Variable Constant(NetBuilder& b, nb::handle value, const std::string& name, nb::handle dtype_name) {
  const std::optional<DType> dtype = OptionalDType(dtype_name);
  const bool shared = LibraryOf(value) != Library::kNumpy;
  const nb::object array = shared ? nb::borrow(value) : AsArray(value, dtype ? &*dtype : nullptr);
  ArrayViews views;
  const Variable constant =
      b.Constant(views.View(array, [] { return "constant: the value"; }), name);
  return shared && dtype ? b.Cast(constant, *dtype) : constant;
}

Variable FillConstant(NetBuilder& b, const Shape& shape, nb::handle value, const std::string& name,
                      nb::handle dtype, bool) {
  nb::object number = nb::borrow(value);
  if (nb::isinstance<nb::str>(value)) {
    number = nb::steal(PyNumber_Long(value.ptr()));
    PyErr_Clear();
    if (!number) number = nb::steal(PyFloat_FromString(value.ptr()));
    PyErr_Clear();
  }
  const std::optional<Operand> operand = number ? ToOperand(number) : std::nullopt;
  if (!operand)
    throw Error(std::string("fill_constant: the value must be a number, got ") +
                nb::repr(value).c_str());
  return b.FillConstant(shape, *operand, name, OptionalDType(dtype));
}

Variable Softmax(B& b, const Variable& x, const Axes& axes, B::Text, B::Text) {
  return b.Softmax(x, axes);
}

Variable IdentityLoss(B& b, const Variable& x,
                      const std::variant<int64_t, std::string>& reduction) {
  return std::visit([&](const auto& each) { return b.IdentityLoss(x, each); }, reduction);
}

Variable CreateArray(B& b, DType dtype, const std::optional<B::Variables>& elements) {
  return b.CreateArray(dtype, elements.value_or(B::Variables()));
}

B::Operands List(const Positions& positions) {
  const auto* tensor = std::get_if<Variable>(&positions);
  return tensor ? B::Operands{*tensor} : std::get<B::Operands>(positions);
}
Variable SliceArray(B& b, const Variable& input, const Positions& starts, const Positions& ends) {
  return b.SliceArray(input, List(starts), List(ends));
}
Variable SliceArrayDense(B& b, const Variable& input, const Positions& starts) {
  return b.SliceArrayDense(input, List(starts));
}

void BindUnary(Reference& reference) {
#define TENFUSE_BIND(Method, name, text) reference.Add(name, &B::Method, text, "x"_a);
  TENFUSE_UNARY_OPERATORS(TENFUSE_BIND)
#undef TENFUSE_BIND
}

void BindBinary(Reference& reference) {
#define TENFUSE_BIND(Method, name, text) \
  reference.Add(name, &B::Method, text, "x"_a, "y"_a, "axis"_a = -1);
  TENFUSE_BINARY_OPERATORS(TENFUSE_BIND)
#undef TENFUSE_BIND
}

void BindReductions(Reference& reference) {
  const auto bind = [&](const char* name, const char* text, auto method) {
    using MaybeAxes = const std::optional<Axes>&;
    const auto call = [=](B& b, const Variable& x, MaybeAxes axis, bool keepdim, MaybeAxes dim,
                          bool keep_dim) {
      if (axis && dim) throw Error(std::string(name) + ": give axis or dim, not both");
      return (b.*method)(x, axis.value_or(dim.value_or(Axes())), keepdim || keep_dim);
    };
    reference.Add(name, call, text, "x"_a, "axis"_a = nb::none(), "keepdim"_a = false,
                  nb::kw_only(), "dim"_a = nb::none(), "keep_dim"_a = false);
  };
#define TENFUSE_BIND(Method, name, text) bind(name, text, &B::Method);
  TENFUSE_REDUCTION_OPERATORS(TENFUSE_BIND)
#undef TENFUSE_BIND
}

}  // namespace

void BindOperators(Reference& reference) {
  reference.Section("Inputs and constants");
  reference
      .Add(
          "create_input", &B::CreateInput,
          "An input, named by `id_hint`. A size is an int, a name, or None or -1 for a new symbol.",
          "type"_a, "shape"_a, "id_hint"_a = "")
      .Add(
          "constant", Constant,
          "A copy of an array, list or number. Python's values default to bool, int64 and float64.",
          "value"_a, "name"_a = "", "dtype"_a.none() = "")
      .Add("fill_constant", FillConstant,
           "One value everywhere. It may be a numeric string, and a real truncates for an integer "
           "dtype.",
           "shape"_a, "value"_a, "name"_a = "", "dtype"_a = nb::none(), "force_cpu"_a = false)
      .Add("arange", &B::Arange,
           "`start + i*step`, up to but not including `stop`. Exact for integers.", "start"_a,
           "stop"_a, "step"_a, "dtype"_a)
      .Add("shape", &B::Shape, "The sizes of x in this call, as int64 of shape `[rank]`.", "x"_a);

  reference.Section("Random numbers",
                    "Each element depends only on the seed and its place, whatever the target, "
                    "fusion or threads. Seed 0 draws a new one for each operator and call, from "
                    "the generator that `tenfuse.seed(n)` restarts.");
  reference
      .Add("gaussian_random", &B::GaussianRandom, "Normal.", "shape"_a, "mean"_a = 0.0,
           "std"_a = 1.0, "seed"_a = 0, "dtype"_a = "float32")
      .Add("uniform_random", &B::UniformRandom,
           "In `[min, max)`. The first `diag_num` flat positions `i*(diag_step + 1)` get "
           "`diag_val`.",
           "shape"_a, "min"_a = -1.0, "max"_a = 1.0, "seed"_a = 0, "dtype"_a = "float32",
           "diag_num"_a = 0, "diag_step"_a = 0, "diag_val"_a = 1.0)
      .Add("randint", &B::RandInt, "In `[min, max)`.", "shape"_a, "min"_a = 0, "max"_a = 0,
           "seed"_a = 0, "dtype"_a = "int64");

  reference.Section("Pointwise, one input");
  BindUnary(reference);
  reference
      .Add("gelu", &B::Gelu, "Floats only. The erf form, or with `approximate` the tanh form.",
           "x"_a, "approximate"_a = false)
      .Add("relu6", &B::Relu6, "`min(max(a, 0), threshold)`.", "a"_a, "threshold"_a = 6.0)
      .Add("clip", &B::Clip, "The bounds are numbers, and None is no bound.", "x"_a,
           "min"_a = nb::none(), "max"_a = nb::none())
      .Add("scale", &B::Scale,
           "`scale*x + bias`, or else `scale*(x + bias)`. For an integer x both numbers are "
           "truncated first.",
           "x"_a, "scale"_a = 1.0, "bias"_a = 0.0, "bias_after_scale"_a = true)
      .Add("increment", &B::Increment, "`x + value`, where x has one element.", "x"_a,
           "value"_a = 1)
      .Add("dropout_infer", &B::DropoutInfer,
           "`x*(1 - dropout_prob)`, or x for 'upscale_in_train'.", "x"_a, "dropout_prob"_a = 0.5,
           "dropout_implementation"_a = "downgrade_in_infer")
      .Add("cast", &B::Cast,
           "A float becomes an integer by truncating and saturating, with NaN as 0. A float rounds "
           "to nearest even. A bool is `x != 0`.",
           "x"_a, "dtype"_a)
      .Add("bitcast_convert", &B::BitcastConvert,
           "The same bytes, little-endian. A narrower dtype adds a last axis, and a wider one "
           "consumes it.",
           "x"_a, "dtype"_a)
      .Alias("isnan", "is_nan")
      .Alias("isinf", "is_inf")
      .Alias("isfinite", "is_finite");

  reference.Section("Pointwise, two inputs",
                    "These broadcast. An `axis` other than -1 lines up the first axis of the "
                    "operand of lower rank with that axis of the other.");
  BindBinary(reference);
  reference.Alias("remainder", "mod")
      .Alias("elementwise_add", "add")
      .Alias("elementwise_mul", "multiply");

  reference.Section("Other pointwise operators");
  reference
      .Add("select", &B::Select, "The condition is bool. All three broadcast.", "condition"_a,
           "true_value"_a, "false_value"_a)
      .Add("sum", &B::Sum, "Adds a list of tensors of one shape.", "inputs"_a)
      .Add("isclose", &B::IsClose,
           "`abs(x - y) <= atol + rtol*abs(y)`, broadcast. An infinity is close only to itself.",
           "x"_a, "y"_a, "rtol"_a = 1e-5, "atol"_a = 1e-8, "equal_nan"_a = false)
      .Add("allclose", &B::Allclose, "A 0-D bool: whether `isclose` holds everywhere.", "x"_a,
           "y"_a, "rtol"_a = 1e-5, "atol"_a = 1e-8, "equal_nan"_a = false)
      .Add("bce_loss", &B::BceLoss,
           "Binary cross entropy of each element, with logarithms held above -100. An input "
           "outside `[0, 1]` fails the call.",
           "input"_a, "label"_a)
      .Add("relu_grad", &B::ReluGrad, "`dout` where `x > 0`, and otherwise 0.", "dout"_a, "x"_a)
      .Add("elementwise_add_grad", &B::ElementwiseAddGrad,
           "`[dx, dy]`: `dout` summed back to each operand's shape.", "dout"_a, "x"_a, "y"_a,
           "axis"_a = -1);

  reference.Section("Reductions",
                    "An empty list of axes means all of them. `dim` and `keep_dim` are other names "
                    "for `axis` and `keepdim`.");
  BindReductions(reference);
  reference
      .Add("argmax", &B::Argmax, "The int64 place of the first extreme. A NaN beats everything.",
           "x"_a, "axis"_a, "keep_dim"_a = false)
      .Add("argmin", &B::Argmin, "The int64 place of the first extreme. A NaN beats everything.",
           "x"_a, "axis"_a, "keep_dim"_a = false)
      .Add("identity_loss", IdentityLoss,
           "Floats only. A 0-D result for 0 or 'sum' and for 1 or 'mean', and x itself for 2 or "
           "'none'.",
           "x"_a, "reduction"_a = "none");

  reference.Section("Scans",
                    "With no axis, x is flattened first. `exclusive` leaves out the current "
                    "element, and `reverse` runs from the end.");
  reference
      .Add("cumsum", &B::Cumsum, "Running sums.", "x"_a, "axis"_a = nb::none(),
           "exclusive"_a = false, "reverse"_a = false)
      .Add("cumprod", &B::Cumprod, "Running products.", "x"_a, "dim"_a = nb::none(),
           "exclusive"_a = false, "reverse"_a = false)
      .Add("logcumsumexp", &B::Logcumsumexp,
           "Floats only. `log(cumsum(exp(x)))`, with no overflow.", "x"_a, "axis"_a = nb::none(),
           "exclusive"_a = false, "reverse"_a = false)
      .Add("cummax", &B::Cummax, "`[values, indices]`. Of ties the latest wins, and a NaN stays.",
           "x"_a, "axis"_a = nb::none(), "dtype"_a = "int64")
      .Add("cummin", &B::Cummin, "`[values, indices]`. Of ties the latest wins, and a NaN stays.",
           "x"_a, "axis"_a = nb::none(), "dtype"_a = "int64");

  reference.Section("Ordering",
                    "NaN is above infinity. NaNs tie, as do the two zeros, and ties keep their "
                    "order in both directions. Indices are int64.");
  reference
      .Add("sort", &B::Sort, "The sorted values.", "operand"_a, "axis"_a = -1, "is_ascend"_a = true)
      .Add("argsort", &B::ArgSort,
           "`[indices, ranks]`: where each sorted element came from, and where each element goes.",
           "operand"_a, "axis"_a = -1, "is_ascend"_a = true)
      .Add("top_k", &B::TopK,
           "`[values, indices]`, the best first. k is at least 1, and is clamped to the axis.",
           "x"_a, "k"_a, "axis"_a = -1, "largest"_a = true)
      .Add("kthvalue", &B::Kthvalue,
           "`[value, index]` of the k-th smallest, counting from 1. The index is the first that "
           "holds the value. A k past the axis is an error.",
           "x"_a, "k"_a, "axis"_a = -1, "keepdim"_a = false);

  reference.Section("Shape and layout");
  reference
      .Add("reshape", &B::Reshape, "One -1 is inferred, and a 0 keeps the input's size there.",
           "x"_a, "shape"_a)
      .Add("flatten", &B::Flatten, "Merges those axes, both included. 0-D gives `[1]`.", "x"_a,
           "start_axis"_a = 0, "stop_axis"_a = -1)
      .Add("squeeze", &B::Squeeze,
           "Drops axes of size 1. With none listed, each whose size is the constant 1.", "a"_a,
           "axes"_a = Axes())
      .Add("expand_dims", &B::ExpandDims, "Inserts axes of size 1 at these places in the result.",
           "x"_a, "axes"_a)
      .Add("transpose", &B::Transpose, "Axis i of the result is axis `axis[i]` of x.", "x"_a,
           "axis"_a)
      .Add("reverse", &B::Reverse, "Reverses the listed axes.", "x"_a, "axis"_a)
      .Add("broadcast_to", &B::BroadcastTo,
           "Axis i of x becomes axis `broadcast_axes[i]`. By default the trailing axes line up.",
           "x"_a, "out_shape"_a, "broadcast_axes"_a = nb::none())
      .Add("concat", &B::Concat, "The other sizes must be equal.", "xs"_a, "axis"_a = 0)
      .Add("stack", &B::Stack, "The shapes must be equal. `axis` is a place in the result.", "xs"_a,
           "axis"_a = 0)
      .Add("split", &B::Split,
           "`[n]` means n equal parts. A longer list gives sizes, one of which may be -1.", "x"_a,
           "num_or_sections"_a, "axis"_a = 0)
      .Add("repeat", &B::Repeat, "Each element in place: a a b b.", "x"_a, "repeats"_a, "axis"_a)
      .Add("tile", &B::Tile,
           "The whole tensor: a b a b. The shorter of the shape and the list gets leading ones.",
           "x"_a, "repeat_times"_a)
      .Add("pad", &B::Pad,
           "`pad` is a before and an after for each axis, from axis 0. The other modes are "
           "'reflect', 'replicate' and 'circular'.",
           "x"_a, "pad"_a, "mode"_a = "constant", "value"_a = 0.0)
      .Add("tril", &B::Tril,
           "Keeps `column - row <= diagonal` of the last two axes, and zeroes the rest.", "x"_a,
           "diagonal"_a = 0)
      .Add("triu", &B::Triu,
           "Keeps `column - row >= diagonal` of the last two axes, and zeroes the rest.", "x"_a,
           "diagonal"_a = 0)
      .Add("fill_diagonal", &B::FillDiagonal,
           "Row i gets `value` at column `i + offset`. `wrap` starts again every `width + 1` rows. "
           "Above rank 2 all sizes must be equal.",
           "x"_a, "value"_a, "offset"_a = 0, "wrap"_a = false)
      .Alias("flip", "reverse");

  reference.Section("Indexing");
  reference
      .Add("slice", &B::Slice,
           "Python's `start:end:stride` on each listed axis. `decrease_axis` drops axes of size 1. "
           "`infer_flags` is ignored.",
           "x"_a, "axes"_a, "starts"_a, "ends"_a, "infer_flags"_a = Axes(), "strides"_a = Axes(),
           "decrease_axis"_a = Axes())
      .Add("slice_assign", &B::SliceAssign, "x with that slice replaced by `assign`.", "x"_a,
           "assign"_a, "axes"_a, "starts"_a, "ends"_a, "strides"_a = Axes())
      .Add("gather", &B::Gather, "NumPy's `take`.", "x"_a, "index"_a, "axis"_a = 0)
      .Add("take_along_axis", &B::TakeAlongAxis, "As in NumPy.", "arr"_a, "indices"_a, "axis"_a)
      .Add("gather_nd", &B::GatherNd,
           "The last axis of `index`, of constant size, addresses the first axes of x.", "x"_a,
           "index"_a)
      .Add("scatter_assign", &B::ScatterAssign,
           "Slice j of `updates` replaces slice `index[j]` of x. Of repeats the last wins.", "x"_a,
           "updates"_a, "index"_a, "axis"_a = 0)
      .Add("scatter_add", &B::ScatterAdd,
           "Slice j of `updates` adds to slice `index[j]` of x, in order.", "x"_a, "updates"_a,
           "index"_a, "axis"_a = 0)
      .Add("lookup_table", &B::LookupTable,
           "Rows of a `[V, D]` table for ids of shape `[..., 1]`. Those equal to `padding_idx` "
           "give zeros, and -1 means no padding.",
           "table"_a, "ids"_a, "padding_idx"_a)
      .Add("one_hot", &B::OneHot,
           "Inserts an axis of size `depth`. An index outside it gives all off.", "indices"_a,
           "on_value"_a, "off_value"_a, "depth"_a, "axis"_a = -1, "dtype"_a = "float32")
      .Add("nonzero", &B::Nonzero,
           "int64 coordinates of shape `[count, rank]`, in row-major order. The count is a new "
           "symbol.",
           "x"_a)
      .Add("masked_select", &B::MaskedSelect,
           "The elements where the bool mask is true, after both broadcast. The length is a new "
           "symbol.",
           "x"_a, "mask"_a)
      .Add("ctc_align", &B::CtcAlign,
           "`[output, output_length]` of shapes `[B, T]` and `[B, 1]`: each row's first tokens "
           "without blanks and repeats, packed to the left.",
           "input"_a, "input_length"_a = nb::none(), "blank"_a = 0, "merge_repeated"_a = true,
           "padding_value"_a = 0);

  reference.Section("Sparse rows",
                    "Rows of a dense tensor, of which the rest are zero. They may repeat and be in "
                    "any order. The parts are `.rows`, `.value` and `.height`.");
  reference
      .Add("selected_rows", &B::SelectedRows,
           "`rows` is int64 of shape `[R]`, and `value` has shape `[R, ...]`.", "rows"_a, "value"_a,
           "height"_a)
      .Add("to_dense", &B::ToDense, "Sums the rows into a tensor.", "x"_a);

  reference.Section(
      "Tensor arrays",
      "A list of tensors of one dtype and rank, whose sizes may differ. Each operator returns a "
      "new array. A position is an int or an integer tensor of one element.");
  reference
      .Add("create_array", CreateArray, "Empty, or holding those tensors.", "dtype"_a,
           "initialized_list"_a = nb::none())
      .Add("array_write", &B::ArrayWrite, "The array with slot i set, grown if need be.", "x"_a,
           "i"_a, "array"_a = nb::none())
      .Add("array_read", &B::ArrayRead,
           "The element. A slot that was never written fails the call.", "array"_a, "i"_a)
      .Add("array_length", &B::ArrayLength, "int64 of shape `[1]`.", "array"_a)
      .Add("array_to_tensor", &B::ArrayToTensor,
           "`[out, sizes]`: the elements concatenated or stacked, and each one's size on the axis.",
           "x"_a, "axis"_a = 1, "use_stack"_a = false)
      .Add("slice_array", SliceArray,
           "The elements from `starts[0]` up to `ends[0]`. Negative ones count from the end, and "
           "both are clamped. -1 to 0 is the last element, and an empty range fails the call.",
           "input"_a, "starts"_a, "ends"_a)
      .Add("slice_array_dense", SliceArrayDense,
           "The tensor at `starts[0]`, from the end if that is negative. `starts` is a list of "
           "ints or scalar tensors, or an integer tensor.",
           "input"_a, "starts"_a);

  reference.Section("Linear algebra");
  reference
      .Add("matmul", &B::Matmul,
           "`alpha` times NumPy's `matmul`, which is also `x @ y`. A transpose swaps the last two "
           "axes, and does nothing to a vector.",
           "x"_a, "y"_a, "transpose_x"_a = false, "transpose_y"_a = false, "alpha"_a = 1.0)
      .Add("mul", &B::Mul,
           "A matrix product, in which that many leading axes of each are its rows and the others "
           "its columns. `is_infer` transposes y's matrix.",
           "x"_a, "y"_a, "x_num_col_dims"_a = 1, "y_num_col_dims"_a = 1, "is_infer"_a = false)
      .Add("cross", &B::Cross, "By default along the first axis of size 3.", "x"_a, "y"_a,
           "axis"_a = nb::none())
      .Add("cholesky", &B::Cholesky,
           "Floats only. The factor L of `x = L @ L.T`, or its transpose, from the lower triangle "
           "of each matrix. One that is not positive definite fails the call.",
           "x"_a, "upper"_a = false)
      .Add("triangular_solve", &B::TriangularSolve,
           "Floats only. Solves `A @ X = B`, or else `X @ A = B`, where A is a triangle of "
           "`input1` and B is `input2`. Batch axes broadcast.",
           "input1"_a, "input2"_a, "left_side"_a = true, "upper"_a = false, "transpose_a"_a = false,
           "unit_diagonal"_a = false);

  reference.Section("Neural networks",
                    "Floats only, apart from `resize`. Layouts are 'NCHW' and 'NHWC'.");
  const auto convolution = [&](const char* name, auto method, size_t sides, const char* text) {
    reference.Add(name, method, text, "x"_a, "w"_a, "strides"_a = Axes(sides, 1),
                  "paddings"_a = Axes(sides, 0), "dilations"_a = Axes(sides, 1), "groups"_a = 1,
                  "data_format"_a = sides == 2 ? "NCHW" : "NCDHW",
                  "padding_algorithm"_a = "EXPLICIT");
  };
  convolution("conv2d", &B::Conv2d, 2,
              "Cross-correlation with w of shape `[O, C/groups, h, w]`, or in NHWC `[O, h, w, "
              "C/groups]`. It pads with zeros, by the rules of `pool2d`.");
  convolution("depthwise_conv2d", &B::DepthwiseConv2d, 2,
              "`conv2d` with a group for each channel.");
  convolution("conv3d", &B::Conv3d, 3, "As `conv2d`, in 'NCDHW' or 'NDHWC'.");
  reference
      .Add("conv", &B::Conv,
           "As `conv2d`, over one to three axes. 'backward_data' takes `(w, dy)` and gives dx, and "
           "'backward_filter' takes `(x, dy)` and gives dw. `output_shape` is that gradient's.",
           "x"_a, "w"_a, "strides"_a = Axes{1, 1}, "paddings"_a = Axes{0, 0},
           "dilations"_a = Axes{1, 1}, "groups"_a = 1, "conv_type"_a = "forward",
           "data_format"_a = "NCHW", "padding_algorithm"_a = "EXPLICIT", "output_shape"_a = Axes())
      .Add("scaled_dot_product_attention", &B::ScaledDotProductAttention,
           "On `[..., heads, length, depth]`. A bool mask keeps, and a float mask adds. k and v "
           "may have fewer heads, which divide q's. A row that is all masked gives zeros.",
           "q"_a, "k"_a, "v"_a, "mask"_a = nb::none(), "is_causal"_a = false,
           "scale"_a = nb::none())
      .Add("pool2d", &B::Pool2d,
           "'max' or 'avg'. Padding is `[h, w]` or `[top, left, bottom, right]`, or 'SAME' or "
           "'VALID' by `padding_algorithm`. `exclusive` averages over real cells only. With "
           "`adaptive`, `kernel_size` is the result's size.",
           "x"_a, "pooling_type"_a, "kernel_size"_a, "stride"_a = Axes{1, 1},
           "padding"_a = Axes{0, 0}, "ceil_mode"_a = false, "exclusive"_a = true,
           "global_pooling"_a = false, "data_format"_a = "NCHW", "adaptive"_a = false,
           "padding_algorithm"_a = "EXPLICIT")
      .Add("pool2d_grad", &B::Pool2dGrad, "dx. A maximum sends each dy to its window's first.",
           "x"_a, "y"_a, "dy"_a, "pooling_type"_a, "kernel_size"_a, "stride"_a = Axes{1, 1},
           "padding"_a = Axes{0, 0}, "ceil_mode"_a = false, "exclusive"_a = true,
           "global_pooling"_a = false, "data_format"_a = "NCHW", "adaptive"_a = false,
           "padding_algorithm"_a = "EXPLICIT")
      .Add("lp_pool2d", &B::LpPool2d,
           "`(sum of x**p) ** (1/p)` in each window, or its maximum for p = inf. The stride "
           "defaults to the kernel.",
           "x"_a, "norm_type"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = Axes{0, 0},
           "ceil_mode"_a = false, "data_format"_a = "NCHW")
      .Add("resize", &B::Resize,
           "NCHW to `[H, W]`, by 'nearest', 'bilinear' or 'bicubic', with pixel centres at halves "
           "and no antialiasing.",
           "x"_a, "out_shape"_a, "mode"_a = "bilinear")
      .Add("batchnorm", &B::BatchNorm,
           "`[y]`, or in training `[y, batch_mean, batch_variance, new_mean, new_variance]`. In "
           "C++ `is_test` defaults to false.",
           "x"_a, "scale"_a, "bias"_a, "mean"_a, "variance"_a, "epsilon"_a = 1e-5,
           "momentum"_a = 0.9, "data_layout"_a = "NCHW", "is_test"_a = true)
      .Add("batch_norm_grad", &B::BatchNormGrad, "`[dx, dscale, dbias]` of training.", "dy"_a,
           "x"_a, "scale"_a, "save_mean"_a, "save_variance"_a, "epsilon"_a = 1e-5,
           "data_layout"_a = "NCHW")
      .Add("clip_by_norm", &B::ClipByNorm,
           "Scales x down if the L2 norm of all of it is above `max_norm`, which must be positive. "
           "Repeats among sparse rows are summed first, and the rows come back in order.",
           "x"_a, "max_norm"_a)
      .Add("softmax", Softmax,
           "Jointly over the axes, with the maximum subtracted first. The last two arguments are "
           "ignored.",
           "x"_a, "axes"_a = Axes{-1}, "mode"_a = "fast", "data_format"_a = "AnyLayout")
      .Add("log_softmax", &B::LogSoftmax, "With the maximum subtracted first.", "x"_a,
           "axis"_a = -1)
      .Add("layer_norm", &B::LayerNorm,
           "Over the axes from `begin_norm_axis` on, with the biased variance.", "x"_a,
           "scale"_a = nb::none(), "bias"_a = nb::none(), "epsilon"_a = 1e-5,
           "begin_norm_axis"_a = -1)
      .Add("rms_norm", &B::RmsNorm, "As `layer_norm`, without centring.", "x"_a,
           "scale"_a = nb::none(), "epsilon"_a = 1e-5, "begin_norm_axis"_a = -1);
}

}  // namespace tenfuse::python
