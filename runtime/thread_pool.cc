// Kernels often take a few microseconds. So each thread starts on the same share at every call,
// which its cache still holds, and the caller never waits for a worker to wake: it takes that
// worker's share itself.
#include "runtime/thread_pool.h"

#include <immintrin.h>
#include <pthread.h>
#include <tenfuse/openmp.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

#include "support/interrupt.h"

namespace tenfuse::runtime {
namespace {

// Long enough to bridge the calls of a loop, short enough to leave the cores to other pools.
constexpr std::chrono::microseconds kSpinTime(200);
constexpr int64_t kPiecesPerShare = 8;
constexpr size_t kCacheLine = 64;

thread_local const OpenMpThreads* borrowed = nullptr;

template <typename Done>
bool SpinUntil(const Done& done) {
  std::chrono::steady_clock::time_point deadline;
  for (int spins = 1; !done(); ++spins) {
    _mm_pause();
    if (spins % 256 != 0) continue;
    const auto now = std::chrono::steady_clock::now();
    if (spins == 256) deadline = now + kSpinTime;
    if (now > deadline) return false;
  }
  return true;
}

class Pool {
 public:
  // A forked child, which has no workers, starts afresh.
  static Pool& Instance() {
    static Pool* pool = [] {
      pthread_atfork(nullptr, nullptr, [] { new (&Instance()) Pool; });
      return new Pool;
    }();
    return *pool;
  }

  bool TryRun(int64_t count, int threads, RangeFunction function, const void* closure) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    if (!borrowed) threads = StartWorkers(threads);
    job_ = {function, closure, std::max<int64_t>(count / (threads * kPiecesPerShare), 1), threads};
    for (int i = 0; i < threads; ++i) {
      shares_[i].next.store(count * i / threads, std::memory_order_relaxed);
      shares_[i].end = count * (i + 1) / threads;
    }
    borrowed ? RunOn(*borrowed) : RunOnWorkers();
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  static constexpr uint32_t kOpen = 1;
  static constexpr uint32_t kWorker = 2;

  struct Job {
    RangeFunction function = nullptr;
    const void* closure = nullptr;
    int64_t piece = 1;
    int threads = 0;
  };

  struct alignas(kCacheLine) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  void RunOnWorkers() {
    entry_.fetch_add(kOpen);
    generation_.fetch_add(1);
    generation_.notify_all();
    Work(0);
    entry_.fetch_sub(kOpen);
    while (!SpinUntil([&] { return entry_.load(std::memory_order_acquire) == 0; })) {
      std::this_thread::yield();
    }
  }

  // The whole team, since OpenMP would end the threads that a smaller one leaves out.
  void RunOn(const OpenMpThreads& team) {
    auto work = [&] {
      if (const int id = team.thread_number(); id < job_.threads) Work(id);
    };
    team.parallel([](void* closure) { (*static_cast<decltype(work)*>(closure))(); }, &work, 0, 0);
  }

  int StartWorkers(int threads) {
    try {
      for (; started_ < threads; ++started_) {
        std::thread([this, id = started_, seen = generation_.load()] { Serve(id, seen); }).detach();
      }
    } catch (const std::system_error&) {
      return started_;  // The system allows no more threads. Results do not depend on their number.
    }
    return threads;
  }

  [[noreturn]] void Serve(int id, uint32_t seen) {
    for (bool wanted = true;;) {
      if (!wanted || !SpinUntil([&] { return generation_.load() != seen; })) generation_.wait(seen);
      seen = generation_.load();
      if ((entry_.fetch_add(kWorker) & kOpen) != 0) {
        wanted = id < job_.threads;
        if (wanted) Work(id);
      }
      entry_.fetch_sub(kWorker);
    }
  }

  void Work(int id) {
    const Job job = job_;
    for (int turn = 0; turn < job.threads; ++turn) {
      Share& share = shares_[(id + turn) % job.threads];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        const int64_t begin = share.next.fetch_add(job.piece, std::memory_order_relaxed);
        if (begin < share.end)
          job.function(job.closure, id, begin, std::min(begin + job.piece, share.end));
      }
    }
  }

  std::atomic<bool> busy_ = false;
  int started_ = 1;
  alignas(kCacheLine) std::atomic<uint32_t> generation_ = 0;
  // kOpen while workers may join the job, plus kWorker for each that is looking at it.
  alignas(kCacheLine) std::atomic<uint32_t> entry_ = 0;
  Job job_;
  std::array<Share, kMaxThreads> shares_;
};

}  // namespace

void ParallelFor(int64_t count, int threads, RangeFunction function, const void* closure) {
  threads = static_cast<int>(std::min<int64_t>({threads, count, kMaxThreads}));
  if (threads > 1 && Pool::Instance().TryRun(count, threads, function, closure)) return;
  if (count > 0) function(closure, 0, 0, count);
}

void ForEachInParallel(size_t count, int threads, const std::function<void(size_t)>& job,
                       const std::function<void(double)>& report) {
  std::vector<std::exception_ptr> faults(std::min<size_t>(count, threads));
  std::atomic<size_t> next = 0;
  std::atomic<size_t> done = 0;
  ParallelFor(std::ssize(faults), threads, [&](int thread, int64_t begin, int64_t) {
    try {
      for (size_t i = next++; i < count; i = next++) {
        AllowInterrupt();
        job(i);
        ++done;
        if (thread == 0) report(static_cast<double>(done) / static_cast<double>(count));
      }
    } catch (...) {
      next = count;
      faults[begin] = std::current_exception();
    }
  });
  for (const std::exception_ptr& fault : faults) {
    if (fault) std::rethrow_exception(fault);
  }
}

}  // namespace tenfuse::runtime

namespace tenfuse {

OpenMpThreads::OpenMpThreads(Parallel parallel, ThreadNumber thread_number)
    : parallel(parallel),
      thread_number(thread_number),
      outer_(std::exchange(runtime::borrowed, this)) {}

OpenMpThreads::~OpenMpThreads() { runtime::borrowed = outer_; }

}  // namespace tenfuse
