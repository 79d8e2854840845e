#pragma once

#include <fmt/core.h>

#include <chrono>
#include <cstdlib>

namespace tenfuse {

// If it is on, prints each pass's time and result on the standard error.
class Dump {
 public:
  static bool IsAskedFor() {
    const char* value = std::getenv("TENFUSE_DUMP");
    return value && *value && std::string_view(value) != "0";
  }

  explicit Dump(bool on) : on_(on) {}

  // The pass began when the one before it ended.
  template <typename Print>
  void After(std::string_view pass, const Print& print) {
    if (!on_) return;
    const std::chrono::duration<double, std::milli> taken = Clock::now() - start_;
    fmt::print(stderr, "==== {}: {:.3f} ms\n{}\n", pass, taken.count(), print());
    start_ = Clock::now();
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool on_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace tenfuse
