#pragma once

#include <tenfuse/tensor.h>

#include <cstdint>
#include <memory>

namespace tenfuse::runtime {

inline constexpr int64_t kAlignment = 64;
inline constexpr int64_t kMaxCachedBytes = int64_t{512} << 20;

struct Release {
  int64_t capacity = 0;
  bool recycles = true;
  void operator()(char* data) const;
};
using Allocation = std::unique_ptr<char, Release>;

// Released blocks are kept for reuse, up to a limit: fresh pages cost more than most kernels.
Allocation Allocate(int64_t bytes, bool recycles = true);
// For weights, which live long, so they neither take a spare block nor leave one.
Tensor NewConstant(DType dtype, const Tensor::Dims& shape);

}  // namespace tenfuse::runtime
