#pragma once

#include "hlir/segments.h"
#include "runtime/flow.h"

namespace tenfuse {

// One instruction for each of the graph's phases. It lacks its machine, and the segments' plans.
runtime::Flow MakeFlow(const hlir::Graph& graph, std::span<const hlir::Phase> phases);

}  // namespace tenfuse
