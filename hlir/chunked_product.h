#pragma once

#include "hlir/contraction.h"

namespace tenfuse::hlir {

// A product whose few results could not keep the threads busy becomes a batch of products, one for
// each chunk of its terms, and a reduction that adds them.
struct ChunkedProduct {
  Definition chunks;
  Definition sum;
  Index margin;  // Not negative where there are enough terms.

  // The kernel of the whole product, with the sum in its place.
  Kernel Combining(Kernel whole) const {
    whole.stages[0].definition = &sum;
    return whole;
  }
};

// With chunks of about this many terms. Nothing unless the kernel starts with such a product.
std::optional<ChunkedProduct> ChunkTerms(const Kernel& kernel, int64_t terms);

}  // namespace tenfuse::hlir
