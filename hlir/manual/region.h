#pragma once

#include "hlir/graph.h"

namespace tenfuse::hlir {

inline constexpr int64_t kMostFactor = 1 << 24;  // Of a split.

// A box of a tensor. Its starts and counts may depend on loop variables, and its sizes bound them.
struct Region {
  Indices starts;
  Indices counts;
  Indices sizes;
};

// How often its loop runs at most, which is a size.
Index MostTrips(Index var);

// One that holds all that the value reads of the tensor, as `vars` run.
Region RegionRead(Expr value, const Buffer* tensor, const Indices& vars);

}  // namespace tenfuse::hlir
