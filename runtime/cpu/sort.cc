// sort, argsort and top_k.
#include <bit>
#include <limits>

#include "runtime/cpu/ordering.h"

namespace tenfuse::runtime::cpu {
namespace {

constexpr int64_t kLongLine = 1 << 15;  // From here on, threads can share one.
constexpr int kMostParts = 16;          // Each part of a sort reads the whole line.
constexpr int64_t kMostInserted = 128;

// An item is a key alone, or a key above its place, which makes the order stable.
template <typename Key, typename Item>
struct Items {
  static constexpr bool kHavePlaces = !std::is_same_v<Key, Item>;
  static constexpr bool kAreWide = std::is_same_v<Item, hwy::uint128_t>;

  static Item Make(Key key, int64_t place) {
    if constexpr (kAreWide) {
      return {static_cast<uint64_t>(place), key};
    } else if constexpr (kHavePlaces) {
      return Item{key} << 32 | place;
    } else {
      return key;
    }
  }
  static std::pair<Key, int64_t> Open(Item item) {
    if constexpr (kAreWide) {
      return {item.hi, item.lo};
    } else {
      return {item >> 32, item & 0xffffffff};
    }
  }
};

template <typename Key, typename Item>
class Sorter {
 public:
  using Each = Items<Key, Item>;
  static constexpr Key kLargest = std::numeric_limits<Key>::max();

  explicit Sorter(const Job& job)
      : job_(job), axis_(job.sizes), descending_(job.sizes[3] != 0), k_(job.sizes[4]) {}

  void Run() {
    const bool picks =
        Each::kHavePlaces && 8 * k_ + kShortLine < axis_.length && !job_.results[2].data();
    const int64_t cycles = axis_.lines() * (axis_.length * (picks ? 1 : 16) / 2 + 100);
    const bool shares_lines = axis_.length >= kLongLine && axis_.lines() < job_.threads;
    const int threads = job_.ThreadsFor(cycles, shares_lines ? kMostParts : axis_.lines());
    const int64_t room = picks ? 2 * k_ : axis_.length;
    const int64_t pitch = room + kApart;
    const int64_t count = shares_lines && !picks ? room + threads : pitch * threads;
    const Tensor scratch = job_.visit.Scratch(count * static_cast<int64_t>(sizeof(Item)));
    const std::span items(static_cast<Item*>(scratch.data()), count);
    if (shares_lines) {
      for (int64_t line = 0; line < axis_.lines(); ++line)
        picks ? PickTogether(line, items, threads) : SortTogether(line, items, threads);
      return;
    }
    ParallelFor(axis_.lines(), threads, [&](int thread, int64_t begin, int64_t end) {
      const std::span own = items.subspan(thread * pitch, room);
      for (int64_t line = begin; line < end; ++line)
        Finish(line, 0, picks ? Pick(line, 0, axis_.length, own) : Sort(line, own));
    });
  }

 private:
  Line Input(int64_t line) const {
    return LineOf(job_.operands[0], axis_, line, axis_.length, descending_);
  }

  std::span<Item> Sort(int64_t line, std::span<Item> items) const {
    SortLine<Key>(Input(line), items,
                  [](Key key, int64_t place) { return Each::Make(key, place); });
    return items;
  }

  // Each thread takes the keys between two of a sample's, so no merge follows.
  void SortTogether(int64_t line, std::span<Item> items, int parts) const {
    std::array<Key, 1024> sample;
    Sample<Key>(Input(line), axis_.length, sample);
    ParallelFor(parts, parts, [&](int, int64_t begin, int64_t end) {
      const Key low = begin == 0 ? 0 : sample[sample.size() * begin / parts];
      const Key next = end == parts ? 0 : sample[sample.size() * end / parts];
      if (end < parts && next == low) return;
      const Key span = next - 1 - low;
      int64_t before = 0;

      ForEachBlock<Key>(Input(line), 0, low == 0 ? 0 : axis_.length,
                        [&](std::span<const Key> keys, int64_t) {
                          before += KeyLoops<Key>::Get().tally(keys, low, low, nullptr).below;
                          return true;
                        });
      // The loop writes one item past its last, for which each part has a spare.
      Item* const first = &items[before + begin];
      Item* last = first;
      ForEachBlock<Key>(Input(line), 0, axis_.length,
                        [&](std::span<const Key> keys, int64_t place) {
                          for (const Key key : keys) {
                            *last = Each::Make(key, place++);
                            last += key - low <= span;
                          }
                          return true;
                        });
      SortItems(std::span(first, last));
      Finish(line, before, {first, last});
    });
  }

  // The best k of [begin, end). Few elements beat the k-th best so far, and vectors skip the rest.
  std::span<Item> Pick(int64_t line, int64_t begin, int64_t end, std::span<Item> candidates) const {
    size_t count = 0;
    if constexpr (Each::kHavePlaces) {
      // A few are kept in order. Many are sorted only when there is no room for more.
      const bool in_order = k_ <= kMostInserted;
      const size_t k = k_;
      Key worst = kLargest;
      const auto find = KeyLoops<Key>::Get().find;
      ForEachBlock<Key>(Input(line), begin, end, [&](std::span<const Key> keys, int64_t first) {
        for (size_t i = 0; (i += find(keys.subspan(i), 0, worst)) < keys.size(); ++i) {
          size_t slot = count++;
          for (; in_order && slot > 0 && keys[i] < Each::Open(candidates[slot - 1]).first; --slot)
            candidates[slot] = candidates[slot - 1];
          candidates[slot] = Each::Make(keys[i], first + static_cast<int64_t>(i));
          if (count < (in_order ? k : candidates.size())) continue;
          if (!in_order) SortItems(candidates);
          count = k;
          // A later tie loses, and nothing beats the least key.
          worst = Each::Open(candidates[k - 1]).first;
          if (worst-- == 0) return false;
        }
        return true;
      });
      if (!in_order) SortItems(candidates.first(count));
    }
    return candidates.first(std::min<size_t>(count, k_));
  }

  void PickTogether(int64_t line, std::span<Item> items, int parts) const {
    std::array<std::span<Item>, kMostParts> picked;
    const size_t room = items.size() / parts - kApart;
    ParallelFor(parts, parts, [&](int, int64_t begin, int64_t end) {
      picked[begin] =
          Pick(line, ShareStart(axis_.length, begin, parts), ShareStart(axis_.length, end, parts),
               items.subspan(begin * (room + kApart), room));
    });
    size_t count = 0;
    for (const std::span<Item> part : picked) {
      for (const Item item : part) items[count++] = item;
    }
    SortItems(items.first(count));
    Finish(line, 0, items.first(k_));
  }

  // Writes the results for sorted items, of which the first has this rank.
  void Finish(int64_t line, int64_t rank, std::span<const Item> items) const {
    const Line input = Input(line);
    const int64_t kept = std::clamp<int64_t>(k_ - rank, 0, std::ssize(items));
    if constexpr (Each::kHavePlaces) {
      const int64_t stride = axis_.inner;
      const auto at = [&]<typename T>(T, size_t result, int64_t size) {
        return static_cast<T*>(job_.results[result].data()) + axis_.Start(line, size);
      };
      const auto place = [&](int64_t i) { return Each::Open(items[i]).second; };
      if (job_.results[0].data()) {
        WithWidth(input.dtype, [&]<typename Bits>(Bits bits) {
          Bits* values = at(bits, 0, k_);
          for (int64_t i = 0; i < kept; ++i)
            values[(rank + i) * stride] =
                reinterpret_cast<const Bits*>(input.data)[place(i) * stride];
        });
      }
      int64_t* indices = job_.results[1].data() ? at(rank, 1, k_) : nullptr;
      for (int64_t i = 0; indices && i < kept; ++i) indices[(rank + i) * stride] = place(i);
      int64_t* ranks = job_.results[2].data() ? at(rank, 2, axis_.length) : nullptr;
      for (int64_t i = 0; ranks && i < std::ssize(items); ++i) ranks[place(i) * stride] = rank + i;
    } else {
      const Line output = LineOf(job_.results[0], axis_, line, k_, descending_);
      KeyLoops<Key>::Get().store(output, rank, items);
      if (!IsFloat(input.dtype)) return;
      for (const Key shared : {kLargest / 2 + 1, kLargest}) {
        const Key key = descending_ ? ~shared : shared;
        const auto found = std::ranges::lower_bound(items, key);
        if (found != items.end() && *found == key)
          CopyTies(input, key, output, rank + (found - items.begin()));
      }
    }
  }

  // A key does not tell the zeros apart, nor the NaNs, so they come from the input in its order.
  void CopyTies(const Line& input, Key key, const Line& output, int64_t rank) const {
    const auto find = KeyLoops<Key>::Get().find;
    WithWidth(input.dtype, [&]<typename Bits>(Bits) {
      ForEachBlock<Key>(input, 0, axis_.length, [&](std::span<const Key> keys, int64_t first) {
        for (size_t i = 0; (i += find(keys.subspan(i), key, key)) < keys.size(); ++i) {
          reinterpret_cast<Bits*>(output.data)[rank++ * output.stride] =
              reinterpret_cast<const Bits*>(input.data)[(first + i) * input.stride];
        }
        return true;
      });
    });
  }

  const Job& job_;
  Axis axis_;
  bool descending_;
  int64_t k_;
};

}  // namespace

void Sort(const Job& job) {
  const Axis axis(job.sizes);
  if (job.operands[0].size() == 0) return;
  const bool wide = ByteSize(job.operands[0].dtype()) == 8;
  // Keys alone sort faster, but take longer to turn back into values.
  if (!job.results[1].data() && !job.results[2].data() && job.sizes[4] == axis.length &&
      axis.length > kShortLine) {
    return wide ? Sorter<uint64_t, uint64_t>(job).Run() : Sorter<uint32_t, uint32_t>(job).Run();
  }
  if (wide) return Sorter<uint64_t, hwy::uint128_t>(job).Run();
  axis.length >> 32 == 0 ? Sorter<uint32_t, uint64_t>(job).Run()
                         : Sorter<uint32_t, hwy::uint128_t>(job).Run();
}

}  // namespace tenfuse::runtime::cpu
