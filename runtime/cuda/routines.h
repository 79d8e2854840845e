#pragma once

#include "runtime/cuda/backend.h"
#include "runtime/machine.h"

namespace tenfuse::runtime {

std::string RoutineKernelName(std::string_view stem, DType dtype);

// A routine's kernels, and those of the routines that it runs in turn. `dtype` is its first
// operand's.
std::vector<std::pair<Routine, DType>> KernelsNeededBy(Routine routine, DType dtype);

// `code` has all those that the flow needs.
std::unique_ptr<Machine> MakeCudaMachine(CudaCode code);

namespace cuda {

class Queue;
class LoadedPlan;

// The GPU's hand-written kernels. codegen/cuda/routines.cc has their source.
void RunRoutine(Routine routine, std::span<const Tensor> operands, std::span<const int64_t> sizes,
                std::span<Tensor> results, Visit& visit, Queue& queue, LoadedPlan& loaded);

}  // namespace cuda
}  // namespace tenfuse::runtime
