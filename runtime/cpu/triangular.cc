// cholesky and triangular_solve. In both, each row is its right side less multiples of the rows
// above it, which is one loop that keeps a strip of the row in registers.
#include <atomic>
#include <cmath>

#include "runtime/cpu/ieee.h"
#include "runtime/cpu/level.h"
#include "runtime/cpu/routines.h"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/triangular.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenfuse::runtime::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kRowsAtOnce = 4;
constexpr int kVectorsAtOnce = HWY_TARGET <= HWY_AVX3 ? 4 : 2;

// to[r][j] -= the sum over k in [first, last) of factor(r, k) * rows[k][j]. Rows are `pitch` apart.
template <typename T>
struct Update {
  T* to;
  const T* rows;
  int64_t pitch;
  const T* factors;
  int64_t factors_by_row;
  int64_t factors_by_term;
  int64_t first;
  int64_t last;

  T Factor(int64_t row, int64_t k) const {
    return factors[row * factors_by_row + k * factors_by_term];
  }

  template <int kRows, int kVectors, typename Tag>
  HWY_INLINE int64_t Strips(Tag tag, int64_t column, int64_t end) const {
    const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
    for (; column + kVectors * lanes <= end; column += kVectors * lanes) {
      hn::Vec<Tag> sums[kRows][kVectors];
      for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(tag);
      for (int64_t k = first; k < last; ++k) {
        for (int v = 0; v < kVectors; ++v) {
          const auto above = hn::LoadU(tag, rows + k * pitch + column + v * lanes);
          for (int r = 0; r < kRows; ++r)
            sums[r][v] = hn::MulAdd(hn::Set(tag, Factor(r, k)), above, sums[r][v]);
        }
      }
      for (int i = 0; i < kRows * kVectors; ++i) {
        T* at = to + i / kVectors * pitch + column + i % kVectors * lanes;
        hn::StoreU(hn::Sub(hn::LoadU(tag, at), sums[i / kVectors][i % kVectors]), tag, at);
      }
    }
    return column;
  }

  template <int kRows>
  void Apply(int64_t column, int64_t end) const {
    if (first == last) return;
    column = Strips<kRows, kVectorsAtOnce>(hn::ScalableTag<T>(), column, end);
    column = Strips<kRows, 1>(hn::ScalableTag<T>(), column, end);
    column = Strips<kRows, 1>(hn::CappedTag<T, 4>(), column, end);
    Strips<kRows, 1>(hn::CappedTag<T, 1>(), column, end);
  }
};

// Row i of `matrix`, in columns [begin, end), takes its multiples of the rows above. Several rows
// share the loads of those that are above them all.
template <typename T>
HWY_INLINE void Eliminate(T* matrix, int64_t pitch, int64_t order, int64_t i, int64_t begin,
                          int64_t end, const T* factors, int64_t by_row, int64_t by_term) {
  const int64_t group = i - i % kRowsAtOnce;
  const bool whole = group + kRowsAtOnce <= order;
  const Update<T> update{matrix + i * pitch,
                         matrix,
                         pitch,
                         factors + i * by_row,
                         by_row,
                         by_term,
                         whole && i > group ? group : 0,
                         i};
  whole&& i == group ? update.template Apply<kRowsAtOnce>(begin, end)
                     : update.template Apply<1>(begin, end);
}

// In place. False if a pivot is not positive.
template <typename T>
bool Factorise(T* matrix, int64_t pitch, int64_t order) {
  for (int64_t i = 0; i < order; ++i) {
    T* row = matrix + i * pitch;
    // From a whole vector's border, so that a round order leaves no tail.
    Eliminate(matrix, pitch, order, i, i - i % 16, order, matrix, 1, pitch);
    if (!(row[i] > 0)) return false;
    const T pivot = std::sqrt(row[i]);
    for (int64_t j = i + 1; j < order; ++j) row[j] /= pivot;
    row[i] = pivot;
    std::fill_n(row, i, T{0});
  }
  return true;
}

template <typename T>
T Dot(const T* a, const T* b, int64_t count) {
  const hn::ScalableTag<T> tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  auto sums = hn::Zero(tag);
  int64_t k = 0;
  for (; k + lanes <= count; k += lanes)
    sums = hn::MulAdd(hn::LoadU(tag, a + k), hn::LoadU(tag, b + k), sums);
  T sum = hn::GetLane(hn::SumOfLanes(tag, sums));
  for (; k < count; ++k) sum += a[k] * b[k];
  return sum;
}

// In place, for the columns [begin, end).
template <typename T>
void Substitute(const T* lower, T* sides, int64_t order, int64_t columns, int64_t begin,
                int64_t end) {
  for (int64_t i = 0; i < order; ++i) {
    if (columns == 1) {
      sides[i] -= Dot(lower + i * order, sides, i);
    } else {
      Eliminate(sides, columns, order, i, begin, end, lower, order, 1);
    }
    const T pivot = lower[i * order + i];
    for (int64_t j = begin; j < end; ++j) sides[i * columns + j] /= pivot;
  }
}

template <typename T>
void CholeskyAs(const Job& job) {
  const int64_t batch = job.sizes[0];
  const int64_t order = job.sizes[1];
  std::atomic<int64_t> failed = batch;
  const int threads = job.ThreadsFor(batch * order * (order * order / 64 + order + 50), batch);
  // With an odd number of cache lines to a row, a column does not crowd into a few sets.
  const int64_t pitch = ((order + 15) / 16 | 1) * 16;
  const Tensor scratch =
      job.visit.Scratch(threads * order * pitch * static_cast<int64_t>(sizeof(T)));
  ParallelFor(batch, threads, [&](int thread, int64_t begin, int64_t end) {
    const IeeeArithmetic ieee;
    T* matrix = static_cast<T*>(scratch.data()) + thread * order * pitch;
    for (int64_t k = begin; k < end; ++k) {
      const T* given = static_cast<const T*>(job.operands[0].data()) + k * order * order;
      T* result = static_cast<T*>(job.results[0].data()) + k * order * order;
      for (int64_t i = 0; i < order; ++i) std::copy_n(given + i * order, order, matrix + i * pitch);
      const bool definite = Factorise(matrix, pitch, order);
      for (int64_t i = 0; i < order; ++i)
        std::copy_n(matrix + i * pitch, order, result + i * order);
      if (definite) continue;
      for (int64_t seen = failed; k < seen && !failed.compare_exchange_weak(seen, k);) {
      }
    }
  });
  if (failed < batch) RefuseIndefinite(failed);
}

template <typename T>
void SolveAs(const Job& job) {
  constexpr int64_t kStrip = 64;
  const int64_t order = job.sizes[1];
  const int64_t columns = job.sizes[2];
  const int64_t strips = (columns + kStrip - 1) / kStrip;
  const int64_t tasks = job.sizes[0] * strips;
  ParallelFor(tasks, job.ThreadsFor(tasks * order * (order + 30), tasks),
              [&](int, int64_t begin, int64_t end) {
                const IeeeArithmetic ieee;
                for (int64_t task = begin; task < end; ++task) {
                  const int64_t offset = task / strips * order * columns;
                  const int64_t first = task % strips * kStrip;
                  const int64_t last = std::min(first + kStrip, columns);
                  T* sides = static_cast<T*>(job.results[0].data()) + offset;
                  const T* given = static_cast<const T*>(job.operands[1].data()) + offset;
                  for (int64_t i = 0; i < order; ++i)
                    std::copy(given + i * columns + first, given + i * columns + last,
                              sides + i * columns + first);
                  Substitute(
                      static_cast<const T*>(job.operands[0].data()) + task / strips * order * order,
                      sides, order, columns, first, last);
                }
              });
}

void CholeskyHere(const Job& job) {
  job.results[0].dtype() == DType::kFloat32 ? CholeskyAs<float>(job) : CholeskyAs<double>(job);
}
void SolveHere(const Job& job) {
  job.results[0].dtype() == DType::kFloat32 ? SolveAs<float>(job) : SolveAs<double>(job);
}

}  // namespace
}  // namespace tenfuse::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenfuse::runtime::cpu {

void Cholesky(const Job& job) { TENFUSE_FOR_THIS_CPU(CholeskyHere)(job); }
void Solve(const Job& job) { TENFUSE_FOR_THIS_CPU(SolveHere)(job); }

}  // namespace tenfuse::runtime::cpu
#endif
