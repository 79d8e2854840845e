#pragma once

#include "ir/expr.h"

namespace tenfuse::codegen {

// A math function of float32 or float64 as plain arithmetic, which inlines at any vector width.
// Null for other nodes. What is left of sin, cos, pow and rem goes to the C library.
ir::Expr ExpandMath(ir::Expr e);

// A cast as operations that every vector unit has. Null if it is one already.
ir::Expr ExpandCast(ir::Expr e, bool has_f16c);

}  // namespace tenfuse::codegen
