#include "runtime/cpu/ieee.h"
#include "runtime/cpu/routines.h"

namespace tenfuse::runtime::cpu {
namespace {

// A task owns a block of the result, and applies in order the updates that fall in it. So the
// result does not depend on the threads.
template <typename T, bool kAdds>
class Scatterer {
 public:
  explicit Scatterer(const Job& job) : job_(job), axis_(job.sizes), count_(job.sizes[3]) {}

  void Run() const {
    constexpr int64_t kWideShare = 64;
    const int threads =
        job_.ThreadsFor(axis_.lines() * (axis_.length + 2 * count_) / 2, job_.threads);
    const bool by_columns = axis_.inner >= kWideShare * threads;
    // Every share of the axis reads all the positions, which few or wide updates repay.
    const bool shares = axis_.outer < threads && (axis_.inner >= 16 || axis_.length > 8 * count_);
    const int64_t parts = shares ? threads : 1;
    ParallelFor(axis_.outer * parts, threads, [&](int, int64_t begin, int64_t end) {
      const IeeeArithmetic ieee;
      for (int64_t task = begin; task < end; ++task) {
        const auto range = [&](int64_t size, bool shared) {
          return shared ? Range{size * (task % parts) / parts, size * (task % parts + 1) / parts}
                        : Range{0, size};
        };
        const Range slices = range(axis_.length, !by_columns);
        const Range columns = range(axis_.inner, by_columns);
        Start(task / parts, slices, columns);
        Update(task / parts, slices, columns);
      }
    });
  }

 private:
  struct Range {
    int64_t begin;
    int64_t end;
  };

  void Start(int64_t outer, Range slices, Range columns) const {
    const T* x = static_cast<const T*>(job_.operands[0].data());
    T* result = static_cast<T*>(job_.results[0].data());
    const int64_t width = columns.end - columns.begin;
    const int64_t together = width == axis_.inner ? slices.end - slices.begin : 1;
    for (int64_t slice = slices.begin; slice < slices.end; slice += together) {
      const int64_t offset = (outer * axis_.length + slice) * axis_.inner + columns.begin;
      job_.operands[0].size() == 1 ? std::fill_n(result + offset, together * width, *x)
                                   : std::copy_n(x + offset, together * width, result + offset);
    }
  }

  void Update(int64_t outer, Range slices, Range columns) const {
    const int64_t inner = axis_.inner;
    const int64_t count = count_;
    const auto* positions = static_cast<const int64_t*>(job_.operands[2].data());
    T* __restrict result = static_cast<T*>(job_.results[0].data()) + outer * axis_.length * inner;
    const T* __restrict updates =
        static_cast<const T*>(job_.operands[1].data()) + outer * count * inner;
    const auto apply = [](T& to, T from) { to = kAdds ? static_cast<T>(to + from) : from; };
    for (int64_t j = 0; j < count; ++j) {
      const int64_t position = positions[j];
      if (position < slices.begin || position >= slices.end) continue;
      if (inner == 1) {
        apply(result[position], updates[j]);
      } else {
        for (int64_t i = columns.begin; i < columns.end; ++i)
          apply(result[position * inner + i], updates[j * inner + i]);
      }
    }
  }

  const Job& job_;
  Axis axis_;
  int64_t count_;
};

}  // namespace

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

}  // namespace tenfuse::runtime::cpu
