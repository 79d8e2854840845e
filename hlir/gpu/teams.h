#pragma once

#include "hlir/gpu/grid.h"
#include "hlir/gpu/sweeps.h"

namespace tenfuse::hlir {

// The row and column reduction families. Each point of `rows` goes to a team of threads, from one
// thread to a block, which shares the sweeps of the body and repeats the rest.
Launch ScheduleTeams(ir::Context& context, const Sweep& rows, Assumptions& assumptions);

}  // namespace tenfuse::hlir
