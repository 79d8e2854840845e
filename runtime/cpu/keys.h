#pragma once

#include <tenfuse/dtype.h>

#include <array>
#include <cstdint>
#include <span>

// Values are ordered as unsigned keys. Both zeros are one key, and all NaNs are the largest.
namespace tenfuse::runtime::cpu {

// One line of a tensor along an axis.
struct Line {
  char* data;
  int64_t stride;  // In elements.
  DType dtype;
  bool descending = false;  // Then the keys are inverted.

  char* At(int64_t i) const { return data + i * stride * ByteSize(dtype); }
};

// Of keys, against two bounds.
struct Tally {
  int64_t below = 0;
  int64_t at_low = 0;
  int64_t between = 0;
  int64_t up_to_high = 0;  // All of the above, and those at the high bound.

  void operator+=(const Tally& more) {
    below += more.below;
    at_low += more.at_low;
    between += more.between;
    up_to_high += more.up_to_high;
  }
};

// Up to this length, comparing every pair of keys is the fastest sort.
inline constexpr int64_t kShortLine = 48;
template <typename Key>
using ShortLine = std::array<Key, kShortLine>;

// The vector loops, for this processor. Keys have 32 bits, or 64 for a dtype that wide.
template <typename Key>
struct KeyLoops {
  static const KeyLoops& Get();

  void (*load)(const Line& line, int64_t begin, std::span<Key> keys);
  // A zero comes back positive, and a NaN with any bits.
  void (*store)(const Line& line, int64_t begin, std::span<const Key> keys);
  // Also copies out the keys that are between the bounds.
  Tally (*tally)(std::span<const Key> keys, Key low, Key high, Key* between);
  // The first place of a key in [low, high], or else the count.
  size_t (*find)(std::span<const Key> keys, Key low, Key high);
  // Where a stable sort puts each of the first `count` keys.
  void (*rank)(const ShortLine<Key>& keys, size_t count, ShortLine<Key>& ranks);
};

}  // namespace tenfuse::runtime::cpu
