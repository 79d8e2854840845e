#pragma once

#include "hlir/kernel.h"

namespace tenfuse::hlir {

// Kernels in an order in which they can run. They point into the graph.
// It takes `least_rows` long rows to keep the target busy, so no merge leaves fewer.
std::vector<Kernel> Fuse(const Graph& graph, int64_t least_rows);
// One kernel for each definition: the baseline that fusion is measured against.
std::vector<Kernel> LeaveUnfused(const Graph& graph);

}  // namespace tenfuse::hlir
