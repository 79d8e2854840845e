#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "support/check.h"

// Arithmetic on sizes, shared by the compiler's algebra and the launch plan.
namespace tenfuse {

inline int64_t CheckedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) Fail("the size {} + {} overflows int64", a, b);
  return sum;
}

inline int64_t CheckedMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) Fail("the size {} * {} overflows int64", a, b);
  return product;
}

// A divisor is a size. Zero, the size of an empty tensor, counts as 1, so that nothing traps.
inline int64_t FloorQuotient(int64_t a, int64_t divisor) {
  divisor = std::max<int64_t>(divisor, 1);
  return a / divisor - (a % divisor < 0 ? 1 : 0);
}

inline int64_t FloorRemainder(int64_t a, int64_t divisor) {
  divisor = std::max<int64_t>(divisor, 1);
  return a % divisor + (a % divisor < 0 ? divisor : 0);
}

// Saturates at 2^62.
inline int64_t PowerOfTwoCeiling(int64_t a) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(a, 1, int64_t{1} << 62)));
}

}  // namespace tenfuse
