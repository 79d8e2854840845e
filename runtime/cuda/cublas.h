#pragma once

#include "runtime/cuda/queue.h"
#include "support/library_product.h"

namespace tenfuse::runtime::cuda {

// cuBLASLt is large, so it is loaded by the first call that could use it.
bool HasCublas();

// The buffers are addresses on the queue's device, aligned to 16 bytes.
void Multiply(const LibraryProduct<int64_t, void*>& product, const Queue& queue);

}  // namespace tenfuse::runtime::cuda
