#pragma once

#include "hlir/kernel.h"

namespace tenfuse::hlir {

// Kernels in which a contraction's rows go through a softmax, or anything else that stays within a
// row, and then into a second contraction. Nothing else reads what lies between the two, and the
// kernel can run in the place of any reader of its results.
std::vector<Kernel> FindAttention(const Graph& graph);

}  // namespace tenfuse::hlir
