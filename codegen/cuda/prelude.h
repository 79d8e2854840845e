#pragma once

#include <string_view>

namespace tenfuse::codegen {

// The types and functions that kernels use. With them the source needs no header.
std::string_view CudaPrelude();

// A source of its own, with the one kernel that runtime::StridedCopy describes.
std::string_view StridedCopySource();

}  // namespace tenfuse::codegen
