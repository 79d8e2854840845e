#pragma once

#include "hlir/operator.h"

namespace tenfuse::hlir {

// A traced int64 as a term of the algebra, if it is plain arithmetic on indices.
std::optional<Index> ReadIndex(Expr e);

// Turns a traced element into a definition's body. Each read is proved in range or checked, and
// each reduction becomes a tensor of its own.
Expr CloseBody(const OpContext& op, Expr element);

}  // namespace tenfuse::hlir
