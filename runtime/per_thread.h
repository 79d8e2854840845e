#pragma once

#include <utility>

namespace tenfuse::runtime {

// This thread's one T, which spares each call its allocations. Unlike a plain thread_local, it is
// made again for a call from a static object's destructor, which runs after the thread's own.
template <typename T>
T& KeptOnThisThread() {
  static thread_local T* kept = nullptr;
  if (kept) return *kept;
  struct Owner {
    ~Owner() { delete std::exchange(kept, nullptr); }
  };
  thread_local const Owner owner;
  return *(kept = new T);
}

}  // namespace tenfuse::runtime
