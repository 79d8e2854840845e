#pragma once

#include "runtime/plan.h"

namespace tenfuse::runtime {

// Runs tasks [begin, end), and returns false after filling in `failure`. Every address and size
// comes through the arguments, so the code can be moved and shared.
using KernelFunction = bool (*)(void* const* buffers, const int64_t* sizes, int64_t begin,
                                int64_t end, char* scratch, Failure* failure);

struct CpuCode {
  std::vector<KernelFunction> functions;
  std::shared_ptr<void> owner;  // Keeps them loaded.
};

std::unique_ptr<Backend> MakeCpuBackend(CpuCode code, int threads);

}  // namespace tenfuse::runtime
