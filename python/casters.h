#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/vector.h>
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

// Paths and names from files may hold any bytes.
inline nb::str Text(const std::string& text) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

void BindExecutable(nb::module_& module);
void BindVariable(nb::module_& module);
void BindBuilder(nb::module_& module);
void BindOpenMp(nb::module_& module);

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

// An unknown name raises tenfuse.Error, which a failed conversion could not.
template <>
struct type_caster<tenfuse::DType> {
  using Value = tenfuse::DType;
  template <typename>
  using Cast = tenfuse::DType;
  static constexpr auto Name = const_name("object");

  template <typename>
  static constexpr bool can_cast() {
    return true;
  }
  bool from_python(handle given, uint32_t, cleanup_list*) noexcept {
    object = given;
    return true;
  }
  explicit operator tenfuse::DType() const { return tenfuse::python::ToDType(object); }

  handle object;
};

// One integer will do for a list of axes or sizes.
template <typename Item>
struct ListOrOneCaster : list_caster<std::vector<Item>, Item> {
  using Base = list_caster<std::vector<Item>, Item>;
  static constexpr auto Name = Base::Name + const_name(" | int");

  bool from_python(handle given, uint32_t flags, cleanup_list* cleanup) noexcept {
    if (Base::from_python(given, flags, cleanup)) return true;
    int64_t only = 0;
    if (!try_cast(given, only)) return false;
    this->value = {only};
    return true;
  }
};
template <>
struct type_caster<std::vector<int64_t>> : ListOrOneCaster<int64_t> {};
template <>
struct type_caster<tenfuse::Shape> : ListOrOneCaster<tenfuse::Size> {};

}  // namespace nanobind::detail
// NOLINTEND(readability-identifier-naming)
