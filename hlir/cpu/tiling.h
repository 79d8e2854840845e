#pragma once

#include "hlir/graph.h"

namespace tenfuse::hlir {

// A box of points: where it starts and how long it is on each axis.
struct Box {
  Indices starts;
  Indices counts;

  Index points() const { return ir::Product(counts); }
};

// Some axes, cut into boxes of nearly one size.
struct Tiling {
  Indices extents;
  Indices sizes;  // Of the largest box.

  // Boxes of about `most` points at most, which are as long as can be on the later axes. A side
  // that is cut is a multiple of `unit`, where there is room for one.
  Tiling(const Indices& extents, Index most, int64_t unit);

  Index count() const;
  Box At(Index number) const;
  // The number of the point's box, and its place in that.
  std::pair<Index, Indices> Find(Indices point) const;
};

inline Index RoundUp(Index size, Index unit) { return CeilDiv(size, unit) * unit; }

Indices NewVars(ir::Context& context, const Indices& extents);

Indices Sum(Indices a, const Indices& b);

}  // namespace tenfuse::hlir
