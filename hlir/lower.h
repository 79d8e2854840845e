#pragma once

#include "hlir/kernel.h"
#include "ir/stmt.h"

// Kernels to loop nests, before any target's schedule. Each stage is computed at the innermost
// outer loop, and stages that can share their inner loops do.
namespace tenfuse::hlir {

// Long float32 sums go into float64, in blocks: see ir::CacheAccumulators.
DType AccumulatorType(const Definition& reduction);

// No axis may be spanned.
ir::Block Lower(const Kernel& kernel);

// Stores `value` as the first stage's element, and the elements of the maps that follow from it.
// Each stage is at its own point, or all are at one. `earlier` may replace their other loads.
ir::Block StoreAndFollow(std::span<const Stage> stages, std::span<const Indices> points, Expr value,
                         const std::function<Expr(Expr)>& earlier = {});

// The reduction again, from the results of its chunks, which are on `partial`'s first axis.
Definition CombinedChunks(const Definition& whole, const Buffer* partial);

struct ChunkedLoops {
  ir::Block chunks;   // Accumulates into `partials`. Its outermost loop is over the chunks.
  ir::Block combine;  // Finishes the reductions, and runs the stages that follow them.
  std::vector<const Buffer*> partials;
};
// `narrow` limits the nest of spanned loops to the chunk's share of it.
ChunkedLoops LowerInChunks(const Kernel& kernel, Index chunk,
                           const std::function<ir::Block(const ir::Block&)>& narrow);

}  // namespace tenfuse::hlir
