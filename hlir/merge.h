#pragma once

#include <variant>

#include "hlir/kernel.h"

namespace tenfuse::hlir {

// One kernel in place of two, or the reason why that would be too slow or too large.
// `shared` is a tensor that the first writes and the second reads, or that both read.
// Their outer axes are matched by how they index it. `least_rows` is as in Fuse.
std::variant<Kernel, std::string> Merge(const Kernel& first, const Kernel& second,
                                        const Buffer* shared, int64_t least_rows);

}  // namespace tenfuse::hlir
