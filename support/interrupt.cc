#include "support/interrupt.h"

#include <tenfuse/interrupt.h>

#include <atomic>
#include <cstdint>
#include <ctime>

namespace tenfuse {
namespace {

constexpr int64_t kPeriodMs = 20;

std::atomic<void (*)()> installed = nullptr;

int64_t NowMs() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

void SetInterruptCheck(void (*check)()) { installed = check; }

void AllowInterrupt() {
  thread_local int64_t due = 0;
  const auto check = installed.load();
  if (!check || NowMs() < due) return;
  check();
  due = NowMs() + kPeriodMs;
}

}  // namespace tenfuse
