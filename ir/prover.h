#pragma once

#include <optional>

#include "ir/index.h"

// Quick, incomplete proofs from the ranges of variables. False means "not proved".
// What needs conditions or integer reasoning goes to isl: see polyhedral.h.
namespace tenfuse::ir {

bool ProvesNonNegative(Index e);
bool ProvesAtMost(Index a, Index b);
// 0 <= e < extent.
bool ProvesInRange(Index e, Index extent);

// A size that e never exceeds, whatever its loop variables are.
std::optional<Index> UpperBound(Index e);

// Constant bounds of a node, from those of its operands.
Interval RangeOf(const Node& node);
// A constant that divides every value of a node, likewise.
int64_t FactorOf(const Node& node);

}  // namespace tenfuse::ir
