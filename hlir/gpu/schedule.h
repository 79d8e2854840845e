#pragma once

#include "hlir/schedule.h"

namespace tenfuse::hlir {

// About one for each multiprocessor: see Fuse.
inline constexpr int64_t kLeastGpuRows = 128;

Schedule ScheduleForGpu(const Kernel& kernel);
Schedule ScheduleScanForGpu(const Kernel& kernel);

}  // namespace tenfuse::hlir
