#pragma once

#include "hlir/contraction.h"
#include "hlir/gpu/grid.h"

// Kernels whose first stage is their only contraction.
namespace tenfuse::hlir {

// Not negative where the product has enough rows and columns to repay tiles.
Index TilesMargin(const Contraction& product);
Launch ScheduleTiles(const Kernel& kernel, const Contraction& product,
                     const Assumptions& assumptions);

// A variant in which cuBLASLt stores the sums, if both factors are plain matrices in memory.
std::optional<Variant> WithLibrary(const Definition& definition, const Contraction& product);

}  // namespace tenfuse::hlir
