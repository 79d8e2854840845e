#include <cstring>

#include "runtime/cpu/ieee.h"
#include "runtime/cpu/routines.h"

namespace tenfuse::runtime::cpu {
namespace {

// A task owns a range of the destination's slices, and applies in order the updates that fall in
// it. So the result does not depend on the threads.
template <typename T, bool kAdds>
void ScatterAs(const Job& job) {
  constexpr int64_t kWideSlice = 16;
  const Axis axis(job.sizes);
  const int64_t count = job.sizes[3];
  const int64_t inner = axis.inner;
  const auto* positions = static_cast<const int64_t*>(job.operands[2].data());
  const int threads = job.ThreadsFor(axis.lines() * (axis.length + 2 * count) / 2, job.threads);
  // Every part of an axis reads all the positions, which only wide slices repay.
  const int64_t parts =
      axis.outer < threads && (inner >= kWideSlice || axis.length > 8 * count) ? threads : 1;
  ParallelFor(axis.outer * parts, threads, [&](int, int64_t begin, int64_t end) {
    const IeeeArithmetic ieee;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t outer = task / parts;
      const int64_t low = axis.length * (task % parts) / parts;
      const int64_t high = axis.length * (task % parts + 1) / parts;
      T* __restrict result = static_cast<T*>(job.results[0].data()) + outer * axis.length * inner;
      const T* __restrict updates =
          static_cast<const T*>(job.operands[1].data()) + outer * count * inner;
      std::memcpy(
          result + low * inner,
          static_cast<const T*>(job.operands[0].data()) + (outer * axis.length + low) * inner,
          (high - low) * inner * sizeof(T));
      const auto apply = [](T& to, T from) { to = kAdds ? static_cast<T>(to + from) : from; };
      for (int64_t j = 0; j < count; ++j) {
        const int64_t position = positions[j];
        if (position < low || position >= high) continue;
        if (inner == 1) apply(result[position], updates[j]);
        for (int64_t i = 0; inner > 1 && i < inner; ++i)
          apply(result[position * inner + i], updates[j * inner + i]);
      }
    }
  });
}

}  // namespace

void Scatter(const Job& job) {
  const DType dtype = job.results[0].dtype();
  if (job.results[0].size() == 0) return;
  if (job.sizes[4] == 0)
    return WithWidth(dtype, [&]<typename Bits>(Bits) { ScatterAs<Bits, false>(job); });
  if (IsFloat(dtype))
    return dtype == DType::kFloat32 ? ScatterAs<float, true>(job) : ScatterAs<double, true>(job);
  WithWidth(dtype, [&]<typename Bits>(Bits) { ScatterAs<Bits, true>(job); });
}

}  // namespace tenfuse::runtime::cpu
