#pragma once

#include <nanobind/nanobind.h>
#include <tenfuse/tenfuse.h>

#include <optional>

namespace tenfuse::python {

namespace nb = nanobind;

// The Python class of a size that is not an int.
struct SymbolicSize {
  Size size;
};

// Empty if the object is of another type.
std::optional<Size> ToSize(nb::handle object) noexcept;
std::optional<Operand> ToOperand(nb::handle object) noexcept;
// A name, or a dtype of NumPy or PyTorch.
DType ToDType(nb::handle object);

void BindVariable(nb::module_& module);
void BindBuilder(nb::module_& module);

// For types with no default constructor, which nanobind's own caster macro needs.
template <typename T, std::optional<T> (*kConvert)(nb::handle) noexcept>
struct ConvertingCaster {
  using Value = T;
  template <typename U>
  using Cast = nb::detail::movable_cast_t<U>;

  // NOLINTBEGIN(readability-identifier-naming, bugprone-unchecked-optional-access)
  template <typename U>
  static constexpr bool can_cast() {
    return true;
  }
  bool from_python(nb::handle object, uint32_t, nb::detail::cleanup_list*) noexcept {
    return (value = kConvert(object)).has_value();
  }
  explicit operator T*() { return &*value; }
  explicit operator T&() { return *value; }
  explicit operator T&&() { return std::move(*value); }
  // NOLINTEND(readability-identifier-naming, bugprone-unchecked-optional-access)

  std::optional<T> value;
};

}  // namespace tenfuse::python

// NOLINTBEGIN(readability-identifier-naming)
namespace nanobind::detail {

template <>
struct type_caster<tenfuse::Size>
    : tenfuse::python::ConvertingCaster<tenfuse::Size, tenfuse::python::ToSize> {
  static constexpr auto Name = io_name("int | str | Size | None", "int | Size");
  static handle from_cpp(const tenfuse::Size& size, rv_policy, cleanup_list* cleanup) noexcept {
    using tenfuse::python::SymbolicSize;
    if (size.IsConstant()) return PyLong_FromLongLong(size.value());
    return make_caster<SymbolicSize>::from_cpp(SymbolicSize{size}, rv_policy::move, cleanup);
  }
};

template <>
struct type_caster<tenfuse::Operand>
    : tenfuse::python::ConvertingCaster<tenfuse::Operand, tenfuse::python::ToOperand> {
  static constexpr auto Name = const_name("Variable | Size | float");
};

}  // namespace nanobind::detail
// NOLINTEND(readability-identifier-naming)
