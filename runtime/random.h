#pragma once

#include <cstdint>

namespace tenfuse::runtime {

// From the process's generator, which tenfuse::Seed sets.
int64_t DrawBits(int count);

}  // namespace tenfuse::runtime
