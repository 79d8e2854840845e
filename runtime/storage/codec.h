#pragma once

#include <bit>
#include <map>
#include <optional>
#include <variant>

#include "runtime/storage/document.h"
#include "support/fields.h"

// Plain data to and from a document. Every integer is stored as an int64 and every real as a
// double, so a field can widen with no change to the format.
namespace tenfuse::runtime {

template <typename T>
concept Whole = std::is_integral_v<T> || std::is_enum_v<T>;
template <typename T>
concept HasFields = requires(T value) { value.Fields(); };
template <typename T>
concept TupleLike = requires { std::tuple_size<T>::value; };

class Encoder {
 public:
  template <Whole T>
  void Put(T value) {
    PutInteger(static_cast<int64_t>(value));
  }
  void Put(double value) { Put(std::bit_cast<int64_t>(value)); }
  void Put(std::monostate) {}
  void Put(const std::string& text);
  // One that is put twice is stored once.
  void Put(const Tensor& tensor);
  template <HasFields T>
  void Put(const T& value) {
    Put(value.Fields());
  }
  template <TupleLike T>
  void Put(const T& fields) {
    Put(std::tuple_size_v<T>);
    std::apply([&](const auto&... each) { (Put(each), ...); }, fields);
  }
  template <typename T>
  void Put(const std::vector<T>& items) {
    Put(items.size());
    for (const T& item : items) Put(item);
  }
  template <typename T>
  void Put(const std::optional<T>& value) {
    Put(value.has_value());
    if (value) Put(*value);
  }
  template <typename T>
  void Put(const std::shared_ptr<const T>& value) {
    Put(*value);
  }
  template <typename... Ts>
  void Put(const std::variant<Ts...>& value) {
    Put(value.index());
    std::visit([&](const auto& held) { Put(held); }, value);
  }

  Document document;

 private:
  void PutInteger(int64_t value);

  std::map<std::pair<const void*, int64_t>, size_t> sections_;  // By address and bytes.
};

// What it reads takes memory in proportion to the document, whatever that claims.
class Decoder {
 public:
  explicit Decoder(const DocumentView& document) : document_(document), rest_(document.fields) {}

  template <typename T>
  T Next() {
    T value{};
    Get(value);
    return value;
  }
  // A copy of a section, as elements on one axis.
  Tensor Section(size_t number, DType dtype);

 private:
  template <Whole T>
  void Get(T& value) {
    const int64_t stored = NextInteger();
    value = static_cast<T>(stored);
    if (static_cast<int64_t>(value) != stored) document_.RefuseAsDamaged("a number is too large");
  }
  void Get(double& value) { value = std::bit_cast<double>(NextInteger()); }
  void Get(std::monostate&) {}
  void Get(DType& dtype) { dtype = static_cast<DType>(NextBelow(kDTypeCount)); }
  void Get(std::string& text);
  void Get(Tensor& tensor);
  template <HasFields T>
  void Get(T& value) {
    auto fields = value.Fields();
    Get(fields);
  }
  // Fields that the document is too old to have keep their defaults.
  template <TupleLike T>
  void Get(T& fields) {
    const size_t count = NextBelow(std::tuple_size_v<T> + 1);
    size_t place = 0;
    std::apply([&](auto&... each) { ((place++ < count ? Get(each) : void()), ...); }, fields);
  }
  template <typename T>
  void Get(std::vector<T>& items) {
    for (size_t count = NextBelow(rest_.size()); count > 0; --count) Get(items.emplace_back());
  }
  template <typename T>
  void Get(std::optional<T>& value) {
    if (Next<bool>()) value = Next<T>();
  }
  template <typename T>
  void Get(std::shared_ptr<const T>& value) {
    value = std::make_shared<T>(Next<T>());
  }
  template <typename... Ts>
  void Get(std::variant<Ts...>& value) {
    const size_t held = NextBelow(sizeof...(Ts));
    size_t place = 0;
    ((place++ == held ? void(value.template emplace<Ts>(Next<Ts>())) : void()), ...);
  }

  int64_t NextInteger();
  size_t NextBelow(size_t limit);

  const DocumentView& document_;
  std::string_view rest_;
  std::map<std::pair<size_t, DType>, Tensor> sections_;
};

}  // namespace tenfuse::runtime
