#pragma once

#include <map>
#include <unordered_set>

#include "hlir/cpu/knobs.h"
#include "hlir/cpu/unpacking.h"
#include "hlir/schedule.h"

namespace tenfuse::hlir {

// Constants in the order that a product reads them. The step fills the buffer when compiling.
struct Packing {
  const Buffer* buffer;
  Step step;
  // If it only reorders one constant: that one, and a way back to its elements.
  const Buffer* source = nullptr;
  Unpacking way_back;
};

// What the schedules of one graph's kernels share.
struct CpuSetting {
  int vector_bytes = 0;
  int threads = 1;  // It shapes the tasks, and never a result.
  Knobs knobs;      // For the kernel at hand.
  std::unordered_set<const Buffer*> constants;
  std::unordered_set<const Buffer*> read_unpacked;  // What any stage but a contraction reads.
  std::vector<Packing> packings;
  std::map<std::vector<int>, const Buffer*> packed;  // By the serial numbers of what defines it.
};

Schedule ScheduleForCpu(const Kernel& kernel, CpuSetting& setting);
Schedule ScheduleScanForCpu(const Kernel& kernel, int vector_bytes);
// Where its margin is negative there are too few rows to repay packing.
Variant ScheduleProductsForCpu(const Kernel& kernel, CpuSetting& setting);

}  // namespace tenfuse::hlir
