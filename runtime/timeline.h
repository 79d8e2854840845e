#pragma once

#include <chrono>

#include "runtime/plan.h"

namespace tenfuse::runtime {

// While it lives, it records each kernel that this thread runs.
class Timeline {
 public:
  struct Span {
    int kernel;
    double start;  // In seconds since the timeline began.
    double end;
    std::vector<std::pair<int, int64_t>> symbols;  // Of a generated kernel: numbers and values.
    int64_t bytes = 0;                             // Of a routine: its operands and results.
  };

  Timeline();
  ~Timeline();
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;

  static Timeline* Current();

  double Now() const;
  void Begin() { start_ = Now(); }
  Span& End(const Plan& plan, ptrdiff_t kernel, const Sizes& sizes);

  std::vector<Span> spans;

 private:
  std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
  double start_ = 0;
};

}  // namespace tenfuse::runtime
