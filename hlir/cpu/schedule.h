#pragma once

#include "hlir/schedule.h"

namespace tenfuse::hlir {

Schedule ScheduleForCpu(const Kernel& kernel, int vector_bytes);
Schedule ScheduleScanForCpu(const Kernel& kernel, int vector_bytes);

}  // namespace tenfuse::hlir
