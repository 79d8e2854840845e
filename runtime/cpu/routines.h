#pragma once

#include <algorithm>

#include "runtime/machine.h"
#include "runtime/thread_pool.h"

// The CPU's hand-written kernels. support/routine.h gives their operands, sizes and results.
namespace tenfuse::runtime {

std::unique_ptr<Machine> MakeCpuMachine(int threads);

namespace cpu {

struct Job {
  std::span<const Tensor> operands;
  std::span<const int64_t> sizes;
  std::span<Tensor> results;
  Visit& visit;
  int threads;

  // The threads that are worth waking for about this many cycles of work, in this many tasks.
  int ThreadsFor(int64_t cycles, int64_t tasks) const {
    return static_cast<int>(
        std::clamp<int64_t>(std::min(cycles / kCyclesPerThread, tasks), 1, threads));
  }
};

void Sort(const Job& job);
void Select(const Job& job);
void Scatter(const Job& job);
void Nonzero(const Job& job);
void Cholesky(const Job& job);
void Solve(const Job& job);

// Calls the function with a value of the unsigned type that is as wide as the dtype.
template <typename Function>
void WithWidth(DType dtype, const Function& function) {
  switch (ByteSize(dtype)) {
    case 1: return function(uint8_t{});
    case 2: return function(uint16_t{});
    case 4: return function(uint32_t{});
    default: return function(uint64_t{});
  }
}

}  // namespace cpu
}  // namespace tenfuse::runtime
