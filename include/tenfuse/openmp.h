#pragma once

namespace tenfuse {

// While it lives, this thread's calls run on the program's OpenMP threads and not on tenfuse's own.
// Idle threads spin, so two pools that took turns would slow each other.
class OpenMpThreads {
 public:
  // GOMP_parallel and omp_get_thread_num, which GCC's, LLVM's and Intel's libraries all have.
  using Parallel = void (*)(void (*)(void*), void*, unsigned, unsigned);
  using ThreadNumber = int (*)();

  OpenMpThreads(Parallel parallel, ThreadNumber thread_number);
  ~OpenMpThreads();
  OpenMpThreads(const OpenMpThreads&) = delete;
  OpenMpThreads& operator=(const OpenMpThreads&) = delete;

  const Parallel parallel;
  const ThreadNumber thread_number;

 private:
  const OpenMpThreads* outer_;
};

}  // namespace tenfuse
