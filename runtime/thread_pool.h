#pragma once

#include <cstdint>
#include <functional>

namespace tenfuse::runtime {

inline constexpr int kMaxThreads = 1024;
// A thread is worth waking for this much work.
inline constexpr int64_t kCyclesPerThread = 3000;

using RangeFunction = void (*)(const void* closure, int thread, int64_t begin, int64_t end);
void ParallelFor(int64_t count, int threads, RangeFunction function, const void* closure);

// Calls body(thread, begin, end) on ranges that cover [0, count), with thread < threads. The caller
// is thread 0, and works alone if the pool is busy. The body must not throw.
template <typename Body>
void ParallelFor(int64_t count, int threads, const Body& body) {
  const RangeFunction call = [](const void* closure, int thread, int64_t begin, int64_t end) {
    (*static_cast<const Body*>(closure))(thread, begin, end);
  };
  ParallelFor(count, threads, call, &body);
}

// For long jobs that may throw. No job starts after one has thrown, and its exception is thrown
// once the others have ended. After each of its own jobs, the caller is told what share is done.
void ForEachInParallel(size_t count, int threads, const std::function<void(size_t)>& job,
                       const std::function<void(double)>& report);

}  // namespace tenfuse::runtime
