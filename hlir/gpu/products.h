#pragma once

#include "hlir/contraction.h"
#include "hlir/gpu/grid.h"

// Kernels with contractions.
namespace tenfuse::hlir {

// The tile that each block takes of a kernel whose first stage is its only contraction.
struct TilePlan {
  Contraction product;  // The result is contiguous along its columns.
  int64_t rows;         // The sums of one thread.
  int64_t columns;
  Index margin;  // Not negative where this plan suits the sizes.
};
// In order of preference. Where none suits, there are too few rows or columns to repay tiles.
std::vector<TilePlan> PlanTiles(const Definition& sums);
Launch ScheduleTiles(const Kernel& kernel, const TilePlan& plan, const Assumptions& assumptions);

// A variant in which cuBLASLt stores the sums, if both factors are plain matrices in memory.
std::optional<Variant> WithLibrary(const Definition& definition, const Contraction& product);

// For two contractions, if what lies between them is maps and reductions along the keys.
std::optional<Launch> ScheduleAttention(const Kernel& kernel, Assumptions& assumptions);

}  // namespace tenfuse::hlir
