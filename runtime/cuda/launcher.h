#pragma once

#include <list>
#include <mutex>
#include <span>

#include "runtime/cuda/queue.h"

namespace tenfuse::runtime::cuda {

struct KernelCall {
  Handle function = nullptr;
  unsigned blocks = 1;
  unsigned threads_x = 1;
  unsigned threads_y = 1;
  // Addresses and sizes. A kernel that takes a size as 32 bits reads its low half.
  std::vector<int64_t> arguments;

  friend bool operator==(const KernelCall&, const KernelCall&) = default;
};

// Launches kernels in order. A long sequence becomes a CUDA graph, which later calls reuse with
// their own addresses and sizes. Any number of threads may use it at once.
class Launcher {
 public:
  void Launch(std::span<const KernelCall> calls, const Queue& queue);

 private:
  struct Graph {
    explicit Graph(std::span<const KernelCall> calls);
    void Update(std::span<const KernelCall> next);

    std::vector<KernelCall> calls;
    std::vector<Handle> nodes;
    Owned graph;  // It owns the nodes.
    Owned executable;
  };

  bool LaunchAsGraph(std::span<const KernelCall> calls, Handle stream);

  std::mutex mutex_;
  std::list<Graph> graphs_;
};

}  // namespace tenfuse::runtime::cuda
