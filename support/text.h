#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tenfuse {

template <typename Range, typename Print>
std::string Join(const Range& items, std::string_view separator, Print print) {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    text += print(item);
    first = false;
  }
  return text;
}

template <typename Range>
std::string Join(const Range& items, std::string_view separator = ", ") {
  return Join(items, separator, [](const auto& item) { return fmt::format("{}", item); });
}

inline std::string ListText(std::span<const int64_t> values) { return "[" + Join(values) + "]"; }

// A message whose numbers are known only later. Plain text and numbers stay apart, so braces in a
// user's names are never taken for placeholders.
inline constexpr char kBlank = '\0';
inline std::string FillBlanks(std::string_view message, std::span<const std::string> values) {
  std::string text;
  size_t next = 0;
  for (const char c : message) {
    if (c == kBlank && next < values.size()) {
      text += values[next++];
    } else {
      text += c;
    }
  }
  return text;
}

}  // namespace tenfuse
