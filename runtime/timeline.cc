#include "runtime/timeline.h"

namespace tenfuse::runtime {
namespace {

thread_local Timeline* current = nullptr;

}  // namespace

Timeline::Timeline() { current = this; }
Timeline::~Timeline() { current = nullptr; }
Timeline* Timeline::Current() { return current; }

double Timeline::Now() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - origin_).count();
}

Timeline::Span& Timeline::End(const Plan& plan, ptrdiff_t kernel, const Sizes& sizes) {
  Span span{plan.first_kernel + static_cast<int>(kernel), start_, Now()};
  if (!sizes.empty()) {
    for (const auto& [slot, number] : plan.signature.symbols)
      span.symbols.emplace_back(number, sizes[slot]);
  }
  return spans.emplace_back(std::move(span));
}

}  // namespace tenfuse::runtime
