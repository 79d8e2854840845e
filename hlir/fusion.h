#pragma once

#include "hlir/kernel.h"

namespace tenfuse::hlir {

// Kernels in an order in which they can run. They point into the graph.
std::vector<Kernel> Fuse(const Graph& graph);
// One kernel for each definition: the baseline that fusion is measured against.
std::vector<Kernel> LeaveUnfused(const Graph& graph);

}  // namespace tenfuse::hlir
