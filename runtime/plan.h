#pragma once

#include "runtime/signature.h"

namespace tenfuse::runtime {

// What a kernel reports when one of its checks fails.
struct Failure {
  int64_t message = 0;
  int64_t shown = 0;
  int64_t bound = 0;
};

// Runs tasks [begin, end), and returns false after filling in `failure`. Every address and size
// comes through the arguments, so the code can be moved and shared.
using KernelFunction = bool (*)(void* const* buffers, const int64_t* sizes, int64_t begin,
                                int64_t end, char* scratch, Failure* failure);

// A compiled program: sizes to bind, one arena to lay out, and functions to call. Any number of
// threads may run it at once.
struct Plan {
  struct Step {
    KernelFunction function = nullptr;
    std::vector<int> buffers;  // Numbered through inputs, outputs, constants and temporaries.
    std::vector<Slot> sizes;
    Slot tasks = 0;
    Slot cycles = 0;
    Slot scratch_bytes = 0;  // For each thread.
  };
  struct Variant {
    Slot margin;  // The first variant whose margin is not negative runs.
    std::vector<Step> steps;
  };
  using Kernel = std::vector<Variant>;

  Signature signature;
  std::vector<std::shared_ptr<const void>> constants;
  std::vector<Slot> temporary_offsets;
  Slot arena_bytes = 0;
  std::vector<Kernel> kernels;
  std::vector<std::string> failure_messages;
  int threads = 1;
  std::shared_ptr<void> code;  // Keeps the functions loaded.

  std::vector<Tensor> Run(std::span<const Tensor> inputs) const;
  void Run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const;
  // The arena and the threads' scratch.
  int64_t TemporaryBytes(std::span<const Tensor> inputs) const;
};

}  // namespace tenfuse::runtime
