#pragma once

#include "hlir/segments.h"
#include "runtime/flow.h"

namespace tenfuse {

// All but its machine. `make_plan` compiles one segment's graph.
runtime::Flow MakeFlow(const hlir::Graph& graph,
                       const std::function<runtime::Plan(hlir::Graph)>& make_plan);

}  // namespace tenfuse
