#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "casters.h"

namespace tenfuse::python {
namespace {

using namespace nb::literals;
using Axes = NetBuilder::Axes;
using AxisOrAxes = std::variant<int64_t, Axes>;
using Reduction = Variable (NetBuilder::*)(const Variable&, const Axes&, bool);

Axes List(const AxisOrAxes& axes) {
  return std::holds_alternative<Axes>(axes) ? std::get<Axes>(axes) : Axes{std::get<int64_t>(axes)};
}

// For methods whose second parameter is a list of axes, where one integer will also do.
auto WithAxes(Variable (NetBuilder::*method)(const Variable&, const Axes&)) {
  return [=](NetBuilder& b, const Variable& x, const AxisOrAxes& axes) {
    return (b.*method)(x, List(axes));
  };
}

std::optional<DType> OptionalDType(nb::handle dtype) {
  return dtype.is_none() || dtype.equal(nb::str("")) ? std::nullopt : std::optional(ToDType(dtype));
}

Operand BodyResult(nb::handle result) {
  if (const auto operand = ToOperand(result)) return *operand;
  throw Error(std::string("compute: a body must return an element or a number, got ") +
              nb::inst_name(result).c_str());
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
                      nb::handle dtype) {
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

void BindFamilies(nb::class_<NetBuilder>& builder) {
  const auto unary = [&](const char* name, auto method) { builder.def(name, method, "x"_a); };
  const auto binary = [&](const char* name, auto method) {
    builder.def(name, method, "x"_a, "y"_a, "axis"_a = -1);
  };
  const auto reduction = [&](const char* name, Reduction method) {
    using MaybeAxes = const std::optional<AxisOrAxes>&;
    const auto call = [=](NetBuilder& b, const Variable& x, MaybeAxes axis, bool keepdim,
                          MaybeAxes dim, bool keep_dim) {
      if (axis && dim) throw Error(std::string(name) + ": give axis or dim, not both");
      return (b.*method)(x, List(axis.value_or(dim.value_or(Axes()))), keepdim || keep_dim);
    };
    builder.def(name, call, "x"_a, "axis"_a = nb::none(), "keepdim"_a = false, nb::kw_only(),
                "dim"_a = nb::none(), "keep_dim"_a = false);
  };
  const auto traced = [&](const char* name, auto method) {
    const auto call = [=](NetBuilder& b, const Operand& extent, const nb::callable& body) {
      return (b.*method)(extent, [&](const Variable& r) { return BodyResult(body(Variable(r))); });
    };
    builder.def(name, call, "extent"_a, "body"_a);
  };
#define TENFUSE_BIND(Method, name) bind(name, &NetBuilder::Method);
  [&](const auto& bind) { TENFUSE_UNARY_OPERATORS(TENFUSE_BIND) }(unary);
  [&](const auto& bind) { TENFUSE_BINARY_OPERATORS(TENFUSE_BIND) }(binary);
  [&](const auto& bind) { TENFUSE_REDUCTION_OPERATORS(TENFUSE_BIND) }(reduction);
  [&](const auto& bind) { TENFUSE_TRACED_REDUCTIONS(TENFUSE_BIND) }(traced);
#undef TENFUSE_BIND
  unary("isnan", &NetBuilder::IsNan);
  unary("isinf", &NetBuilder::IsInf);
  unary("isfinite", &NetBuilder::IsFinite);
  binary("remainder", &NetBuilder::Mod);
  binary("elementwise_add", &NetBuilder::Add);
  binary("elementwise_mul", &NetBuilder::Multiply);
}

}  // namespace

void BindBuilder(nb::module_& module) {
  using B = NetBuilder;
  using Text = const std::string&;
  nb::class_<B> builder(module, "NetBuilder", "Builds a Program, one operator at a time.");
  BindFamilies(builder);
  builder.def(nb::init<std::string>(), "name"_a = "program")
      .def(
          "build",
          [](const B& b, const std::optional<std::variant<Variable, B::Variables>>& outputs) {
            if (!outputs) return b.Build();
            const auto* one = std::get_if<Variable>(&*outputs);
            return b.Build(one ? B::Variables{*one} : std::get<B::Variables>(*outputs));
          },
          "outputs"_a = nb::none(),
          "With no list, the outputs are the results that nothing consumes.")
      .def(
          "create_input",
          [](B& b, nb::handle type, const Shape& shape, Text name) {
            return b.CreateInput(ToDType(type), shape, name);
          },
          "type"_a, "shape"_a, "id_hint"_a = "",
          "A size is an int, a name, or None or -1 for a new symbol.")
      .def("constant", Constant, "value"_a, "name"_a = "", "dtype"_a.none() = "")
      .def(
          "fill_constant",
          [](B& b, const Shape& shape, nb::handle value, Text name, nb::handle dtype, bool) {
            return FillConstant(b, shape, value, name, dtype);
          },
          "shape"_a, "value"_a, "name"_a = "", "dtype"_a = nb::none(), "force_cpu"_a = false)
      .def(
          "arange",
          [](B& b, const Operand& start, const Operand& stop, const Operand& step,
             nb::handle dtype) { return b.Arange(start, stop, step, ToDType(dtype)); },
          "start"_a, "stop"_a, "step"_a, "dtype"_a)
      .def("gelu", &B::Gelu, "x"_a, "approximate"_a = false)
      .def("clip", &B::Clip, "x"_a, "min"_a = nb::none(), "max"_a = nb::none())
      .def(
          "cast",
          [](B& b, const Operand& x, nb::handle dtype) { return b.Cast(x, ToDType(dtype)); }, "x"_a,
          "dtype"_a)
      .def("select", &B::Select, "condition"_a, "true_value"_a, "false_value"_a)
      .def(
          "softmax",
          [](B& b, const Variable& x, const AxisOrAxes& axes, Text, Text) {
            return b.Softmax(x, List(axes));
          },
          "x"_a, "axes"_a = -1, "mode"_a = "fast", "data_format"_a = "AnyLayout")
      .def("log_softmax", &B::LogSoftmax, "x"_a, "axis"_a = -1)
      .def("layer_norm", &B::LayerNorm, "x"_a, "scale"_a = nb::none(), "bias"_a = nb::none(),
           "epsilon"_a = 1e-5, "begin_norm_axis"_a = -1)
      .def("rms_norm", &B::RmsNorm, "x"_a, "scale"_a = nb::none(), "epsilon"_a = 1e-5,
           "begin_norm_axis"_a = -1)
      .def("clip_by_norm", &B::ClipByNorm, "x"_a, "max_norm"_a)
      .def("reshape", &B::Reshape, "x"_a, "shape"_a)
      .def("squeeze", WithAxes(&B::Squeeze), "a"_a, "axes"_a = Axes())
      .def("expand_dims", WithAxes(&B::ExpandDims), "x"_a, "axes"_a)
      .def("transpose", &B::Transpose, "x"_a, "axis"_a)
      .def("reverse", WithAxes(&B::Reverse), "x"_a, "axis"_a)
      .def("flip", WithAxes(&B::Reverse), "x"_a, "axis"_a)
      .def("broadcast_to", &B::BroadcastTo, "x"_a, "out_shape"_a, "broadcast_axes"_a = nb::none())
      .def("concat", &B::Concat, "xs"_a, "axis"_a = 0)
      .def("split", &B::Split, "x"_a, "num_or_sections"_a, "axis"_a = 0)
      .def("tril", &B::Tril, "x"_a, "diagonal"_a = 0)
      .def("triu", &B::Triu, "x"_a, "diagonal"_a = 0)
      .def("slice", &B::Slice, "x"_a, "axes"_a, "starts"_a, "ends"_a, "infer_flags"_a = Axes(),
           "strides"_a = Axes(), "decrease_axis"_a = Axes())
      .def("gather", &B::Gather, "x"_a, "index"_a, "axis"_a = 0)
      .def("take_along_axis", &B::TakeAlongAxis, "arr"_a, "indices"_a, "axis"_a)
      .def(
          "compute",
          [](B& b, const Shape& shape, const nb::callable& body, Text name) {
            return b.Compute(
                shape, [&](B::Variables i) { return BodyResult(body(*nb::cast(std::move(i)))); },
                name);
          },
          "shape"_a, "body"_a, "name"_a = "",
          "A tensor whose element at (i, j, ...) is body(i, j, ...).");
}

}  // namespace tenfuse::python
