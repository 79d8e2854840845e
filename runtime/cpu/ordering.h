#pragma once

#include <array>
#include <cstring>

#include "runtime/cpu/keys.h"
#include "runtime/cpu/quicksort.h"
#include "runtime/cpu/routines.h"

// What sorting and selecting share.
namespace tenfuse::runtime::cpu {

inline constexpr int64_t kBlock = 1024;  // Keys at a time, which stay in the first cache.

inline constexpr int64_t kApart =
    32;  // Items between threads' scratch, so that they share no cache line.

// Calls visit(keys, place of the first) on the keys of [begin, end), until it returns false.
template <typename Key, typename Function>
void ForEachBlock(const Line& line, int64_t begin, int64_t end, const Function& visit) {
  alignas(64) std::array<Key, kBlock> block;
  for (; begin < end; begin += kBlock) {
    const std::span keys = std::span(block).first(std::min(kBlock, end - begin));
    KeyLoops<Key>::Get().load(line, begin, keys);
    if (!visit(std::span<const Key>(keys), begin)) return;
  }
}

// Fills `items` in order, with make(key, place) for each element of the line.
template <typename Key, typename Item, typename Make>
void SortLine(const Line& line, std::span<Item> items, const Make& make) {
  const KeyLoops<Key>& loops = KeyLoops<Key>::Get();
  if (std::ssize(items) <= kShortLine) {
    ShortLine<Key> keys{};
    ShortLine<Key> ranks;
    loops.load(line, 0, std::span(keys).first(items.size()));
    loops.rank(keys, items.size(), ranks);
    for (int64_t i = 0; i < std::ssize(items); ++i) items[ranks[i]] = make(keys[i], i);
    return;
  }
  ForEachBlock<Key>(line, 0, std::ssize(items), [&](std::span<const Key> keys, int64_t first) {
    for (int64_t i = 0; i < std::ssize(keys); ++i) items[first + i] = make(keys[i], first + i);
    return true;
  });
  SortItems(items);
}

// An even sample from places that follow no period. It is sorted.
template <typename Key>
void Sample(const Line& line, int64_t length, std::span<Key> keys) {
  constexpr int64_t kMost = 256;
  std::array<Key, kMost> values;
  const int64_t stretch = length / std::ssize(keys);
  uint64_t random = 0;
  for (int64_t first = 0; first < std::ssize(keys); first += kMost) {
    const int64_t count = std::min(kMost, std::ssize(keys) - first);
    const int64_t step = line.stride * ByteSize(line.dtype);
    WithWidth(line.dtype, [&]<typename Bits>(Bits) {
      for (int64_t i = 0; i < count && sizeof(Bits) <= sizeof(Key); ++i) {
        random = random * 0x5851f42d4c957f2d + 0x14057b7ef767814f;
        const auto place =
            (first + i) * stretch +
            static_cast<int64_t>(static_cast<unsigned __int128>(random) * stretch >> 64);
        std::memcpy(reinterpret_cast<char*>(values.data()) + i * sizeof(Bits),
                    line.data + place * step, std::min(sizeof(Bits), sizeof(Key)));
      }
    });
    KeyLoops<Key>::Get().load(
        {reinterpret_cast<char*>(values.data()), 1, line.dtype, line.descending}, 0,
        keys.subspan(first, count));
  }
  SortItems(keys);
}

inline Line LineOf(const Tensor& tensor, const Axis& axis, int64_t line, int64_t size,
                   bool descending = false) {
  return {static_cast<char*>(tensor.data()) + axis.Start(line, size) * ByteSize(tensor.dtype()),
          axis.inner, tensor.dtype(), descending};
}

// Of `parts` even shares of a length.
inline int64_t ShareStart(int64_t length, int64_t part, int64_t parts) {
  return length / parts * part + std::min(part, length % parts);
}

}  // namespace tenfuse::runtime::cpu
