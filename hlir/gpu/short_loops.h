#pragma once

#include "hlir/schedule.h"

namespace tenfuse::hlir {

// A few iterations are not worth a team's barriers and scratch. Where neighbouring threads would
// still touch neighbouring memory, short inner loops become one thread's expressions.
ir::Block WithoutShortLoops(const ir::Block& block);

}  // namespace tenfuse::hlir
