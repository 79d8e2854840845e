#pragma once

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace tenfuse::importing {

// A protobuf message, read in place by the numbers of its fields. As in protobuf itself, the last
// of a single field counts, and a list of numbers may be packed or not.
// Throws a protozero::exception if it is malformed.
class Message {
 public:
  explicit Message(std::string_view bytes) : bytes_(bytes) {}

  bool Has(uint32_t field) const { return Reader().next(field); }

  template <typename T = std::string_view>
  std::vector<T> All(uint32_t field) const {
    std::vector<T> all;
    for (auto reader = Reader(); reader.next(field, Wire::length_delimited);)
      all.emplace_back(Next(reader));
    return all;
  }
  std::string_view Bytes(uint32_t field) const { return Last(All(field)); }
  std::string Text(uint32_t field) const { return std::string(Bytes(field)); }
  Message Part(uint32_t field) const { return Message(Bytes(field)); }

  template <typename T>
  std::vector<T> Numbers(uint32_t field) const {
    std::vector<T> numbers;
    for (auto reader = Reader(); reader.next(field);) {
      if (reader.wire_type() != Wire::length_delimited) {
        numbers.push_back(NextNumber<T>(reader));
      } else if constexpr (std::is_same_v<T, float>) {
        Append(reader.get_packed_float(), numbers);
      } else if constexpr (std::is_same_v<T, double>) {
        Append(reader.get_packed_double(), numbers);
      } else {
        Append(reader.get_packed_int64(), numbers);
      }
    }
    return numbers;
  }
  int64_t Integer(uint32_t field) const { return Last(Numbers<int64_t>(field)); }
  float Real(uint32_t field) const { return Last(Numbers<float>(field)); }

 private:
  using Wire = protozero::pbf_wire_type;

  protozero::pbf_reader Reader() const { return {bytes_.data(), bytes_.size()}; }

  static std::string_view Next(protozero::pbf_reader& reader) {
    const protozero::data_view view = reader.get_view();
    return {view.data(), view.size()};
  }
  template <typename T>
  static T NextNumber(protozero::pbf_reader& reader) {
    if constexpr (std::is_same_v<T, float>) {
      if (reader.wire_type() == Wire::fixed32) return reader.get_float();
    } else if constexpr (std::is_same_v<T, double>) {
      if (reader.wire_type() == Wire::fixed64) return reader.get_double();
    } else {
      if (reader.wire_type() == Wire::varint) return static_cast<T>(reader.get_int64());
    }
    throw protozero::unknown_pbf_wire_type_exception();
  }
  template <typename Range, typename T>
  static void Append(const Range& range, std::vector<T>& numbers) {
    for (const auto number : range) numbers.push_back(static_cast<T>(number));
  }
  template <typename T>
  static T Last(const std::vector<T>& all) {
    return all.empty() ? T() : all.back();
  }

  std::string_view bytes_;
};

}  // namespace tenfuse::importing
