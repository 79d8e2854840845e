#pragma once

#include <set>

#include "codegen/cuda/nvrtc.h"
#include "codegen/function.h"
#include "runtime/cuda/backend.h"
#include "support/routine.h"

namespace tenfuse::codegen {

// The functions as one translation unit. Those that are alike are one kernel.
std::string PrintCuda(std::span<const Function> functions);

struct CompiledKernels {
  runtime::CudaCode code;
  std::vector<std::string> resources;  // For each function.
};
// Compiles on up to `threads` threads.
CompiledKernels CompileKernels(std::span<const Function> functions, const CudaTarget& target,
                               int threads, const Progress& progress);

runtime::CudaCode CompileRoutines(const std::set<std::pair<Routine, DType>>& routines,
                                  const CudaTarget& target);

}  // namespace tenfuse::codegen
