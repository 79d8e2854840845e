#include <emmintrin.h>

#include <bit>
#include <numeric>

#include "runtime/cpu/routines.h"

namespace tenfuse::runtime::cpu {
namespace {

constexpr int64_t kWord = 64;
constexpr int64_t kWordsPerTask = 256;

// One bit for each of up to 64 bytes.
uint64_t TruthBits(const char* bytes, int64_t count) {
  uint64_t bits = 0;
  int64_t i = 0;
  for (; i + 16 <= count; i += 16) {
    const __m128i zeros = _mm_cmpeq_epi8(
        _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes + i)), _mm_setzero_si128());
    bits |= uint64_t{static_cast<uint16_t>(~_mm_movemask_epi8(zeros))} << i;
  }
  for (; i < count; ++i) bits |= uint64_t{bytes[i] != 0} << i;
  return bits;
}

}  // namespace

// The bits are kept between the passes, so that both agree even if another thread changes the
// input.
void Nonzero(const Job& job) {
  const int64_t size = job.operands[0].size();
  const int64_t word_count = (size + kWord - 1) / kWord;
  const int64_t tasks = (word_count + kWordsPerTask - 1) / kWordsPerTask;
  const Tensor scratch = job.visit.Scratch(8 * word_count);
  auto* words = static_cast<uint64_t*>(scratch.data());
  const auto for_each_task = [&](const auto& run) {
    ParallelFor(tasks, job.ThreadsFor(size / 4, tasks), [&](int, int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task)
        run(task, task * kWordsPerTask, std::min((task + 1) * kWordsPerTask, word_count));
    });
  };
  std::vector<int64_t> starts(tasks + 1);
  for_each_task([&](int64_t task, int64_t begin, int64_t end) {
    int64_t count = 0;
    for (int64_t i = begin; i < end; ++i) {
      words[i] = TruthBits(static_cast<const char*>(job.operands[0].data()) + i * kWord,
                           std::min(kWord, size - i * kWord));
      count += std::popcount(words[i]);
    }
    starts[task + 1] = count;
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  job.results[0] = job.visit.Empty(DType::kInt64, {starts.back()});
  for_each_task([&](int64_t task, int64_t begin, int64_t end) {
    int64_t* offsets = static_cast<int64_t*>(job.results[0].data()) + starts[task];
    for (int64_t i = begin; i < end; ++i) {
      for (uint64_t bits = words[i]; bits != 0; bits &= bits - 1)
        *offsets++ = i * kWord + std::countr_zero(bits);
    }
  });
}

}  // namespace tenfuse::runtime::cpu
