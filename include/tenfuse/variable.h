#pragma once

#include <tenfuse/size.h>
#include <tenfuse/tensor.h>

#include <variant>

namespace tenfuse {

class NetBuilder;
class Operand;
struct BuilderState;

// A tensor, tensor array or sparse rows in a builder's graph, or an element in a Compute's body.
class Variable {
 public:
  Tensor::Kind kind() const;
  DType dtype() const;
  Shape shape() const;
  NetBuilder builder() const;

  // Of sparse rows.
  Variable rows() const;
  Variable value() const;
  Size height() const;

  // Inside the body of a Compute: the element at these indices, as in `x(i, j + 1)`.
  template <typename... Indices>
  Variable operator()(const Indices&... indices) const;

 private:
  friend struct BuilderState;
  Variable(std::shared_ptr<BuilderState> state, size_t id) : state_(std::move(state)), id_(id) {}

  std::shared_ptr<BuilderState> state_;
  size_t id_;
};

// A variable, or a plain number or size that takes the dtype of the operand beside it.
class Operand {
 public:
  // uint64_t holds only the integers above int64.
  using Value = std::variant<Variable, bool, Size, uint64_t, double>;

  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Variable variable) : value_(std::move(variable)) {}
  Operand(Size size) : value_(std::move(size)) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  Operand(T number) : value_(FromNumber(number)) {}
  // NOLINTEND(google-explicit-constructor)

  const Value& value() const { return value_; }

 private:
  template <typename T>
  static Value FromNumber(T number) {
    if constexpr (std::is_same_v<T, bool>) {
      return Value(std::in_place_type<bool>, number);
    } else if constexpr (std::is_floating_point_v<T>) {
      return Value(std::in_place_type<double>, number);
    } else if (number > 0 && static_cast<int64_t>(number) < 0) {
      return Value(std::in_place_type<uint64_t>, number);
    } else {
      return Size(number);
    }
  }

  Value value_;
};

}  // namespace tenfuse
