#pragma once

#include <unordered_set>

#include "ir/stmt.h"

// When 32 bits are enough for a kernel's index arithmetic.
namespace tenfuse::ir {

// A size that is not a sum or a product. A GPU kernel takes it as an argument.
bool IsSizeAtom(Expr e);

// The nodes, each after its operands, without looking inside size atoms.
std::vector<Expr> NodesAboveSizes(const Block& block);

// Of `nodes`, the terms of the algebra that depend on loop variables and sizes alone.
std::unordered_set<const Node*> PureIndices(std::span<const Expr> nodes);

// A size that is not negative if each pure index, and each partial sum of one, fits in an int32.
Index NarrowIndexMargin(const Block& block);

}  // namespace tenfuse::ir
