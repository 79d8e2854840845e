#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <limits>

#include "casters.h"

namespace tenfuse::python {
namespace {

using namespace nb::literals;
using Method = Variable (NetBuilder::*)(const Operand&, const Operand&, int64_t);

Size SizeItem(nb::handle item) {
  const std::optional<Size> size = PyBool_Check(item.ptr()) ? std::nullopt : ToSize(item);
  if (size) return *size;
  throw Error(
      std::string("slice: an index must be an integer, a size, a slice, None or ..., got ") +
      nb::inst_name(item).c_str() + "; use gather for an index tensor");
}

// NumPy's basic slicing: a slice, then the integer indices, then the new axes.
Variable BasicSlice(Variable x, const nb::tuple& items) {
  const auto rank = static_cast<int64_t>(x.shape().size());
  int64_t spare = rank;
  int ellipses = 0;
  for (const nb::handle item : items) {
    ellipses += item.is(Py_Ellipsis);
    spare -= !item.is_none() && !item.is(Py_Ellipsis);
  }
  if (ellipses > 1) throw Error("slice: only one ... is allowed");
  if (spare < 0) {
    throw Error("slice: " + std::to_string(rank - spare) + " indices are too many for rank " +
                std::to_string(rank));
  }
  NetBuilder::Axes axes;
  NetBuilder::Axes strides;
  NetBuilder::Axes new_axes;
  Shape starts;
  Shape ends;
  std::vector<std::pair<int64_t, Size>> picks;
  int64_t axis = 0;
  for (const nb::handle item : items) {
    const int64_t kept = axis - std::ssize(picks);
    if (item.is_none()) {
      new_axes.push_back(kept + std::ssize(new_axes));
    } else if (item.is(Py_Ellipsis)) {
      axis += spare;
    } else if (PySlice_Check(item.ptr())) {
      const auto part = [&](const char* name, int64_t otherwise) {
        return item.attr(name).is_none() ? Size(otherwise) : SizeItem(item.attr(name));
      };
      const int64_t far = std::numeric_limits<int64_t>::max();
      const bool forward = strides.emplace_back(part("step", 1).value()) > 0;
      starts.push_back(part("start", forward ? 0 : far));
      ends.push_back(part("stop", forward ? far : -far));
      axes.push_back(axis++);
    } else {
      picks.emplace_back(kept, SizeItem(item));
      ++axis;
    }
  }
  NetBuilder builder = x.builder();
  x = builder.Slice(x, axes, starts, ends, {}, strides);
  for (const auto& [at, index] : picks) x = builder.Gather(x, index, at);
  return new_axes.empty() ? x : builder.ExpandDims(x, new_axes);
}

Variable GetItem(const Variable& x, nb::handle key) {
  const nb::tuple items =
      nb::isinstance<nb::tuple>(key) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  std::vector<Operand> indices;
  bool traced = false;
  for (const nb::handle item : items) {
    if (const auto index = ToOperand(item)) indices.push_back(*index);
    traced |= nb::isinstance<Variable>(item);
  }
  const bool element =
      indices.size() == items.size() && (traced || items.size() == x.shape().size());
  return x.builder().IsTracing() && element ? x.builder().Element(x, indices)
                                            : BasicSlice(x, items);
}

Variable TrueDivide(NetBuilder builder, DType dtype, const Operand& x, const Operand& y) {
  if (IsFloat(dtype)) return builder.Divide(x, y);
  throw Error("divide: `/` needs floats, got " + std::string(Name(dtype)) +
              "; use `//` to round down, divide to truncate, or cast to a float first");
}

nb::tuple ShapeOf(const Variable& x) { return nb::tuple(nb::cast(x.shape())); }

void BindSize(nb::module_& module) {
  nb::class_<SymbolicSize> size(module, "Size", "A size that is known only when the program runs.");
  const auto arithmetic = [&](const std::string& name, auto function) {
    size.def(("__" + name + "__").c_str(),
             [=](const SymbolicSize& a, const Size& b) { return function(a.size, b); },
             nb::is_operator());
    size.def(("__r" + name + "__").c_str(),
             [=](const SymbolicSize& a, const Size& b) { return function(b, a.size); },
             nb::is_operator());
  };
  arithmetic("add", std::plus<Size>());
  arithmetic("sub", std::minus<Size>());
  arithmetic("mul", std::multiplies<Size>());
  arithmetic("floordiv", std::divides<Size>());
  arithmetic("mod", std::modulus<Size>());
  size.def("__neg__", [](const SymbolicSize& a) { return -a.size; })
      .def(
          "__eq__", [](const SymbolicSize& a, const Size& b) { return a.size == b; },
          nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", [](const SymbolicSize& a) { return nb::hash(nb::cast(a.size.ToString())); })
      .def("__int__", [](const SymbolicSize& a) { return a.size.value(); })
      .def("__repr__", [](const SymbolicSize& a) { return a.size.ToString(); });
  size.attr("__array_ufunc__") = nb::none();
}

}  // namespace

void BindVariable(nb::module_& module) {
  BindSize(module);
  nb::class_<Variable> variable(module, "Variable",
                                "A tensor, tensor array or sparse rows in a builder's graph, or an "
                                "element in a compute body.");
  const auto forward = [&](const std::string& name, Method method, auto... extra) {
    variable.def(
        ("__" + name + "__").c_str(),
        [=](const Variable& x, const Operand& y) { return (x.builder().*method)(x, y, -1); },
        nb::is_operator(), extra...);
  };
  const auto both_ways = [&](const std::string& name, Method method) {
    forward(name, method);
    variable.def(
        ("__r" + name + "__").c_str(),
        [=](const Variable& x, const Operand& y) { return (x.builder().*method)(y, x, -1); },
        nb::is_operator());
  };
  both_ways("add", &NetBuilder::Add);
  both_ways("sub", &NetBuilder::Subtract);
  both_ways("mul", &NetBuilder::Multiply);
  both_ways("floordiv", &NetBuilder::FloorDivide);
  both_ways("mod", &NetBuilder::Mod);
  both_ways("pow", &NetBuilder::Pow);
  both_ways("and", &NetBuilder::BitwiseAnd);
  both_ways("or", &NetBuilder::BitwiseOr);
  both_ways("xor", &NetBuilder::BitwiseXor);
  both_ways("lshift", &NetBuilder::LeftShift);
  both_ways("rshift", &NetBuilder::RightShift);
  forward("eq", &NetBuilder::Equal);
  forward("ne", &NetBuilder::NotEqual);
  forward("lt", &NetBuilder::LessThan);
  forward("le", &NetBuilder::LessEqual);
  forward("gt", &NetBuilder::GreaterThan);
  forward("ge", &NetBuilder::GreaterEqual);
  variable
      .def(
          "__truediv__",
          [](const Variable& x, const Operand& y) {
            return TrueDivide(x.builder(), x.dtype(), x, y);
          },
          nb::is_operator())
      .def(
          "__rtruediv__",
          [](const Variable& x, const Operand& y) {
            return TrueDivide(x.builder(), x.dtype(), y, x);
          },
          nb::is_operator())
      .def(
          "__matmul__",
          [](const Variable& x, const Variable& y) { return x.builder().Matmul(x, y); },
          nb::is_operator())
      .def("__neg__", [](const Variable& x) { return -x; })
      .def("__pos__", [](const Variable& x) { return x; })
      .def("__invert__", [](const Variable& x) { return ~x; })
      .def("__abs__", [](const Variable& x) { return x.builder().Abs(x); })
      .def("__getitem__", GetItem, "key"_a.none())
      .def("__hash__", [](nb::handle x) { return reinterpret_cast<intptr_t>(x.ptr()) >> 4; })
      .def("__bool__",
           [](const Variable&) -> bool {
             throw Error(
                 "a variable has no truth value while the graph is being built; use select, & and "
                 "|");
           })
      .def("__repr__",
           [](const Variable& x) {
             if (x.kind() == Tensor::Kind::kArray)
               return nb::str("Variable(array of {})").format(Name(x.dtype()));
             const char* rows = x.kind() == Tensor::Kind::kRows ? "rows of " : "";
             return nb::str("Variable({}{}, {})").format(rows, Name(x.dtype()), ShapeOf(x));
           })
      .def_prop_ro("shape", ShapeOf, nb::sig("def shape(self) -> tuple[int | Size, ...]"))
      .def_prop_ro("rows", &Variable::rows, "Of sparse rows.")
      .def_prop_ro("value", &Variable::value, "Of sparse rows.")
      .def_prop_ro("height", &Variable::height, "Of sparse rows.")
      .def_prop_ro("dtype", [](const Variable& x) { return Name(x.dtype()); });
  // NumPy's scalars defer to our operators, and a symbolic axis is not iterated for ever.
  variable.attr("__array_ufunc__") = nb::none();
  variable.attr("__iter__") = nb::none();
}

}  // namespace tenfuse::python
