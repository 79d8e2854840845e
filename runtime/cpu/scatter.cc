#include <array>
#include <cmath>
#include <cstring>

#include "runtime/cpu/ieee.h"
#include "runtime/cpu/level.h"
#include "runtime/cpu/routines.h"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/scatter.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenfuse::runtime::cpu::HWY_NAMESPACE {
namespace {

// A task owns a range of slices, and applies in order the updates that fall in it. So the result
// does not depend on the threads.
template <typename T, bool kAdds>
class Scatterer {
 public:
  explicit Scatterer(const Job& job) : job_(job), axis_(job.sizes), count_(job.sizes[3]) {}

  void Run() const {
    const int threads =
        job_.ThreadsFor(axis_.lines() * (axis_.length + 2 * count_) / 2, job_.threads);
    // Every share of the axis reads all the positions, which few or wide updates repay.
    const bool shared = axis_.outer < threads && (axis_.inner >= 16 || axis_.length > 8 * count_);
    const int64_t shares = shared && count_ > 0 ? threads : 1;
    const std::vector<int64_t> cuts = EvenCuts(shares);
    ParallelFor(job_.results[0].size(), threads,
                [&](int, int64_t begin, int64_t end) { Start(begin, end - begin); });
    ParallelFor(axis_.outer * shares, threads, [&](int, int64_t begin, int64_t end) {
      const IeeeArithmetic ieee;
      for (int64_t task = begin; task < end; ++task)
        Update(task / shares, cuts[task % shares], cuts[task % shares + 1]);
    });
  }

 private:
  const int64_t* positions() const { return static_cast<const int64_t*>(job_.operands[2].data()); }

  // By a sample of the positions, which often crowd into a few slices.
  std::vector<int64_t> EvenCuts(int64_t shares) const {
    constexpr int64_t kSamples = 128;
    std::vector<int64_t> sample(shares > 1 ? kSamples : 0);
    for (int64_t i = 0; i < std::ssize(sample); ++i) sample[i] = positions()[i * count_ / kSamples];
    std::ranges::sort(sample);
    std::vector<int64_t> cuts = {0};
    for (int64_t i = 1; i < shares; ++i) cuts.push_back(sample[i * kSamples / shares]);
    cuts.push_back(axis_.length);
    return cuts;
  }

  void Start(int64_t offset, int64_t size) const {
    const T* x = static_cast<const T*>(job_.operands[0].data());
    T* result = static_cast<T*>(job_.results[0].data()) + offset;
    if (job_.operands[0].size() > 1) {
      std::copy_n(x + offset, size, result);
    } else if (*x == 0 && !std::signbit(*x)) {
      std::memset(result, 0, size * sizeof(T));  // It does not read the memory first.
    } else {
      std::fill_n(result, size, *x);
    }
  }

  void Update(int64_t outer, int64_t low, int64_t high) const {
    const int64_t inner = axis_.inner;
    const int64_t* places = positions();
    T* result = static_cast<T*>(job_.results[0].data()) + outer * axis_.length * inner;
    const T* updates = static_cast<const T*>(job_.operands[1].data()) + outer * count_ * inner;
    for (int64_t j = 0, count = count_; j < count; ++j) {
      const int64_t position = places[j];
      if (position < low || position >= high) continue;
      if (inner == 1) {
        result[position] = Applied(result[position], updates[j]);
      } else {
        ApplySlice(result + position * inner, updates + j * inner, inner);
      }
    }
  }

  static T Applied(T to, T from) { return kAdds ? static_cast<T>(to + from) : from; }
  static void ApplySlice(T* to, const T* from, int64_t size) {
    // Loading a run before storing any of it keeps loads from waiting on stores 4 KiB away.
    constexpr int64_t kRun = 256 / sizeof(T);
    int64_t i = 0;
    for (; i + kRun <= size; i += kRun) {
      std::array<T, kRun> run;
#pragma GCC unroll 64
      for (int64_t k = 0; k < kRun; ++k) run[k] = Applied(to[i + k], from[i + k]);
#pragma GCC unroll 64
      for (int64_t k = 0; k < kRun; ++k) to[i + k] = run[k];
    }
    for (; i < size; ++i) to[i] = Applied(to[i], from[i]);
  }

  const Job& job_;
  Axis axis_;
  int64_t count_;
};

void Scatter(const Job& job) {
  const DType dtype = job.results[0].dtype();
  if (job.results[0].size() == 0) return;
  if (job.sizes[4] == 0)
    return WithWidth(dtype, [&]<typename Bits>(Bits) { Scatterer<Bits, false>(job).Run(); });
  if (IsFloat(dtype))
    return dtype == DType::kFloat32 ? Scatterer<float, true>(job).Run()
                                    : Scatterer<double, true>(job).Run();
  WithWidth(dtype, [&]<typename Bits>(Bits) { Scatterer<Bits, true>(job).Run(); });
}

}  // namespace
}  // namespace tenfuse::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenfuse::runtime::cpu {

void Scatter(const Job& job) { TENFUSE_FOR_THIS_CPU(Scatter)(job); }

}  // namespace tenfuse::runtime::cpu
#endif
