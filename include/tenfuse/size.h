#pragma once

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tenfuse {

namespace ir {
class Context;
struct Node;
}  // namespace ir

// A size, bound or count: an integer, a symbol's name, or an expression over the sizes of
// variables, such as `2 * x.shape()[0] + 1`.
class Size {
 public:
  // NOLINTBEGIN(google-explicit-constructor): {"batch", 768} is a shape.
  template <std::integral T>
  Size(T value) : constant_(static_cast<int64_t>(value)) {}
  Size(std::string name) : name_(std::move(name)) {}
  Size(const char* name) : name_(name) {}
  // NOLINTEND(google-explicit-constructor)

  bool IsConstant() const { return node_ == nullptr && !name_; }
  // Throws unless it is constant.
  int64_t value() const;
  std::string ToString() const;

  // The same expression. Different expressions may still be equal at run time.
  friend bool operator==(const Size& a, const Size& b);
  friend Size operator+(const Size& a, const Size& b);
  friend Size operator-(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  // Rounded down, with the remainder of the divisor's sign.
  friend Size operator/(const Size& a, const Size& b);
  friend Size operator%(const Size& a, const Size& b);
  friend Size operator-(const Size& a) { return Size(0) - a; }
  friend std::ostream& operator<<(std::ostream& stream, const Size& size);

 private:
  friend struct SizeAccess;

  int64_t constant_ = 0;
  std::optional<std::string> name_;
  const ir::Node* node_ = nullptr;
  std::shared_ptr<ir::Context> context_;
};

Size Min(const Size& a, const Size& b);
Size Max(const Size& a, const Size& b);

using Shape = std::vector<Size>;

}  // namespace tenfuse
