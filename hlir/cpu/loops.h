#pragma once

#include <set>
#include <string>

#include "ir/stmt.h"

namespace tenfuse::hlir {

struct ScheduledLoops {
  ir::Stmt tasks;
  std::set<std::string> choices;  // For explain().
};

// Applies each nest's VectorPlan, and turns the outermost loops into one parallel loop.
ScheduledLoops ScheduleLoops(ir::Context& context, const ir::Block& block, int vector_bytes);

// The same for loops inside a task.
ir::Block ScheduleInnerLoops(ir::Context& context, const ir::Block& block, int vector_bytes);

}  // namespace tenfuse::hlir
