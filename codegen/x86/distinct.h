#pragma once

#include "codegen/function.h"

namespace tenfuse::codegen {

// For each function, the first one that differs from it only in the names of its arguments, as
// those of a model's layers do.
std::vector<size_t> FirstTwins(std::span<const Function> functions);

}  // namespace tenfuse::codegen
