#pragma once

#include <string>

#include "ir/stmt.h"

// The same IR always prints the same text.
namespace tenfuse::ir {

std::string ToString(Index e);
std::string ToString(std::span<const Index> shape);
// Values used more than once are named first: "t0 = x[i0] + 1; t0*t0".
std::string ToString(Expr e);
std::string ToString(const Block& block, int indent = 0);
std::string_view Name(Op op);

}  // namespace tenfuse::ir
