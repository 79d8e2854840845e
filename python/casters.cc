#include "casters.h"

#include <nanobind/stl/string.h>

#include "arrays.h"

namespace tenfuse::python {

std::optional<Size> ToSize(nb::handle object) noexcept {
  if (nb::isinstance<SymbolicSize>(object)) return nb::inst_ptr<SymbolicSize>(object)->size;
  if (object.is_none()) return -1;
  if (std::string name; nb::try_cast(object, name)) return name;
  // Saturates, as Python's own slices do.
  const Py_ssize_t value = PyNumber_AsSsize_t(object.ptr(), nullptr);
  if (!PyErr_Occurred()) return value;
  PyErr_Clear();
  return {};
}

std::optional<Operand> ToOperand(nb::handle object) noexcept {
  if (nb::isinstance<Variable>(object)) return *nb::inst_ptr<Variable>(object);
  if (nb::isinstance<SymbolicSize>(object)) return nb::inst_ptr<SymbolicSize>(object)->size;
  const nb::object number = PlainNumber(object);
  if (PyBool_Check(number.ptr())) return number.is(Py_True);
  if (PyLong_Check(number.ptr())) {
    if (int64_t value = 0; nb::try_cast(number, value)) return value;
    if (uint64_t value = 0; nb::try_cast(number, value)) return value;
  } else if (!PyFloat_Check(number.ptr())) {
    return {};
  }
  if (double value = 0; nb::try_cast(number, value)) return value;
  return {};
}

DType ToDType(nb::handle object) {
  const nb::str text(nb::getattr(object, "__name__", object));
  std::string_view name = text.c_str();
  if (name.starts_with("torch.")) name.remove_prefix(name.find('.') + 1);
  return ParseDType(name);
}

}  // namespace tenfuse::python
