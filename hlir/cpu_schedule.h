#pragma once

#include "hlir/kernel.h"
#include "ir/stmt.h"

namespace tenfuse::hlir {

// One function of a kernel: a parallel loop over tasks.
struct Step {
  ir::Stmt tasks;
  Index cycles;  // An estimate, from which the runtime decides how many threads are worth waking.
};

struct Variant {
  Index margin;  // The first variant whose margin is not negative runs.
  std::vector<Step> steps;
  std::vector<const Buffer*> partials;
  std::string summary;
};

// A few variants at most, chosen between by sizes at launch. The last one always applies.
std::vector<Variant> ScheduleForCpu(const Kernel& kernel, int vector_bytes);

}  // namespace tenfuse::hlir
