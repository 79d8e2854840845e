#pragma once

#include <tenfuse/variable.h>

#include <optional>
#include <string>
#include <vector>

namespace tenfuse {

// A named setting of an operator, as NetBuilder's methods pass it on. An empty optional is absent.
struct Attribute {
  using Value = std::variant<std::monostate, Operand, std::string, DType, Shape>;

  Attribute(const char* name, Value value) : name(name), value(std::move(value)) {}
  Attribute(const char* name, const std::vector<int64_t>& integers)
      : name(name), value(Shape(integers.begin(), integers.end())) {}
  template <typename T>
  Attribute(const char* name, const std::optional<T>& value)
      : name(name), value(value ? Attribute(name, *value).value : Value()) {}

  const char* name;
  Value value;
};

}  // namespace tenfuse
