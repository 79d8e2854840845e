#pragma once

#include "hlir/operator.h"

namespace tenfuse::hlir {

// The result of a `compute` that has a schedule, which is checked. The reductions in its body are
// the graph's definitions from `first` on.
Value DefineScheduled(const OpContext& op, const Indices& shape, Expr body, size_t first);

}  // namespace tenfuse::hlir
