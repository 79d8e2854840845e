#pragma once

#include <fmt/core.h>
#include <tenfuse/error.h>

#include <cstdint>
#include <string>
#include <utility>

namespace tenfuse {

inline constexpr int kMaxRank = 32;
// The bound on one size. It leaves the size algebra room to add sizes without overflow.
inline constexpr int64_t kMaxSize = int64_t{1} << 48;

// Refuses the caller's input.
template <typename... Args>
[[noreturn]] void Fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

// States one of our own invariants.
inline void Ensure(bool holds, const char* what) {
  if (!holds) throw InternalError(std::string("tenfuse has a bug: expected that ") + what);
}

}  // namespace tenfuse
