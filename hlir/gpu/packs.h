#pragma once

#include "hlir/gpu/grid.h"
#include "hlir/gpu/sweeps.h"

// A thread takes a sweep in packs of consecutive elements, which move as one access of up to 128
// bits. It takes several packs in unrolled trips, and starts all their loads before it uses any.
namespace tenfuse::hlir {

// The lanes of a pack that suit the sweep's contiguous accesses.
int WidestPack(const Sweep& sweep);
// No more than `lanes`, and such that no pack crosses the end of the innermost loop.
int DividingPack(const Sweep& sweep, int lanes, Assumptions& assumptions);

// The most elements that a thread can take at once if it keeps all that these sweeps read.
int ElementsInRegisters(std::span<const Sweep> sweeps);

// One thread's part of a sweep.
struct Share {
  Index trip;
  Index lane;
  Index pack;  // At this trip. It may be past the end.

  // The element's place in an array of the thread's own.
  Index Register() const { return trip * lane.extent() + lane; }
};

// Loads whose values are in registers already, and the elements that hold them.
using Loaded = std::unordered_map<const ir::Node*, Expr>;

ir::Block TakePacks(const Sweep& sweep, const Share& share, Assumptions& assumptions,
                    Loaded& loaded);

}  // namespace tenfuse::hlir
