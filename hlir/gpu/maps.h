#pragma once

#include "hlir/gpu/grid.h"
#include "hlir/gpu/sweeps.h"

namespace tenfuse::hlir {

// For a sweep whose body is stores alone: the map and transpose families.
Launch ScheduleMap(ir::Context& context, Sweep map, Assumptions& assumptions);

}  // namespace tenfuse::hlir
