#pragma once

#include <set>
#include <string>

#include "hlir/cpu/knobs.h"
#include "ir/stmt.h"

namespace tenfuse::hlir {

struct ScheduledLoops {
  ir::Stmt tasks;
  std::set<std::string> choices;  // For explain().
};

// Applies each nest's VectorPlan, and turns the outermost loops into one parallel loop.
ScheduledLoops ScheduleLoops(ir::Context& context, const ir::Block& block, int vector_bytes,
                             const Knobs& knobs);

// Independent loops over `vars` around the body, inside a task.
ir::Block ScheduleMap(ir::Context& context, const ir::Indices& vars, ir::Block body,
                      int vector_bytes);

}  // namespace tenfuse::hlir
