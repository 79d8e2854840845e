// kthvalue. A sample gives two keys that almost surely enclose the answer. One pass counts what
// lies outside them and keeps the few between, so the input is neither copied nor reordered.
#include <atomic>
#include <cmath>
#include <limits>
#include <mutex>

#include "runtime/cpu/ordering.h"

namespace tenfuse::runtime::cpu {
namespace {

constexpr int64_t kSortedOutright = 512;
constexpr int64_t kLongLine = 1 << 16;  // From here on, threads can share one.
constexpr int64_t kStretch = 1 << 14;   // What a thread takes of it at a time.

// Sorting the sample costs about as much as selecting among the keys that it lets through.
int64_t SampleSize(int64_t length) {
  return static_cast<int64_t>(std::cbrt(length) * std::cbrt(length) / 3);
}
// In ranks of the sample: three and a half standard deviations at the median.
int64_t Reach(int64_t sample) { return static_cast<int64_t>(1.75 * std::sqrt(sample)) + 1; }

// Room for the sample, and for twice the keys that are expected between the bounds.
int64_t RoomFor(int64_t length) {
  if (length <= kSortedOutright) return length;
  return length / SampleSize(length) * Reach(SampleSize(length)) * 4 + SampleSize(length);
}
// A selection among those keys follows.
int64_t AllRoomFor(int64_t length) {
  const int64_t room = std::min(RoomFor(length), length);
  return length <= kSortedOutright ? length : room + std::min(room, 2 * RoomFor(room));
}

template <typename Key>
class Selector {
 public:
  static constexpr Key kLargest = std::numeric_limits<Key>::max();

  explicit Selector(int threads) : threads_(threads) {}

  Key KeyOfRank(const Line& line, int64_t length, int64_t rank, std::span<Key> room) const {
    if (length <= kSortedOutright) {
      SortLine<Key>(line, room.first(length), [](Key key, int64_t) { return key; });
      return room[rank];
    }
    const std::span kept = room.first(std::min(RoomFor(length), length));
    const std::span sample = kept.first(SampleSize(length));
    Sample<Key>(line, length, sample);
    const auto middle =
        static_cast<int64_t>(static_cast<double>(rank) / static_cast<double>(length) *
                             static_cast<double>(sample.size()));
    const int64_t reach = Reach(std::ssize(sample));
    Key low = middle < reach ? 0 : sample[middle - reach];
    Key high = middle + reach >= std::ssize(sample) ? kLargest : sample[middle + reach];
    // The answer stays within these. If the sample misled, halving them ends the search.
    Key least = 0;
    Key most = kLargest;
    while (true) {
      const Tally tally = Count(line, length, low, high, kept);
      const int64_t before = tally.below + tally.at_low;
      if (rank < tally.below) {
        most = low - 1;
      } else if (rank >= tally.up_to_high) {
        least = high + 1;
      } else if (rank < before || rank >= before + tally.between) {
        return rank < before ? low : high;
      } else if (tally.between <= std::ssize(kept)) {
        return AmongKeys(kept.first(tally.between), rank - before, room.subspan(kept.size()));
      } else {
        std::tie(least, most) = std::pair(low + 1, high - 1);
      }
      std::tie(low, high) = std::pair(least, least + (most - least) / 2);
    }
  }

  int64_t FirstPlace(const Line& line, int64_t length, Key key) const {
    std::atomic<int64_t> first = length;
    std::atomic<int64_t> next = 0;
    // Stretches go out in order, so that all threads stop soon after the first match.
    ParallelFor(ThreadsFor(length), ThreadsFor(length), [&](int, int64_t, int64_t) {
      for (int64_t begin = 0; (begin = next.fetch_add(kStretch)) < first;) {
        ForEachBlock<Key>(line, begin, std::min(begin + kStretch, length),
                          [&](std::span<const Key> keys, int64_t place) {
                            const size_t found = loops_.find(keys, key, key);
                            if (found == keys.size()) return true;
                            place += static_cast<int64_t>(found);
                            for (int64_t seen = first;
                                 place < seen && !first.compare_exchange_weak(seen, place);) {
                            }
                            return false;
                          });
      }
    });
    return first;
  }

 private:
  int ThreadsFor(int64_t length) const { return length < kLongLine ? 1 : threads_; }

  Key AmongKeys(std::span<Key> keys, int64_t rank, std::span<Key> room) const {
    const int64_t length = std::ssize(keys);
    if (length > kSortedOutright && std::ssize(room) >= std::min(RoomFor(length), length)) {
      return KeyOfRank({reinterpret_cast<char*>(keys.data()), 1, UInt(8 * sizeof(Key))}, length,
                       rank, room);
    }
    SortItems(keys);
    return keys[rank];
  }

  // The keys between the bounds go to `kept`, if they fit.
  Tally Count(const Line& line, int64_t length, Key low, Key high, std::span<Key> kept) const {
    Tally total;
    std::mutex mutex;
    std::atomic<int64_t> filled = 0;
    ParallelFor((length + kStretch - 1) / kStretch, ThreadsFor(length),
                [&](int, int64_t begin, int64_t end) {
                  Tally own;
                  std::array<Key, 2 * kBlock> waiting;
                  const auto flush = [&] {
                    const int64_t at = filled.fetch_add(own.between);
                    if (at + own.between <= std::ssize(kept))
                      std::copy_n(waiting.data(), own.between, kept.data() + at);
                    own.between = 0;
                  };
                  ForEachBlock<Key>(line, begin * kStretch, std::min(end * kStretch, length),
                                    [&](std::span<const Key> keys, int64_t) {
                                      own += loops_.tally(keys, low, high, &waiting[own.between]);
                                      if (own.between > kBlock) flush();
                                      return true;
                                    });
                  flush();
                  const std::scoped_lock lock(mutex);
                  total += own;
                });
    total.between = filled;
    return total;
  }

  const KeyLoops<Key>& loops_ = KeyLoops<Key>::Get();
  int threads_;
};

template <typename Key>
void SelectWith(const Job& job) {
  const Axis axis(job.sizes);
  const bool shares_lines = axis.length >= kLongLine && axis.lines() < 4 * int64_t{job.threads};
  const int threads =
      shares_lines ? 1 : job.ThreadsFor(axis.lines() * (2 * axis.length + 100), axis.lines());
  const int64_t room = AllRoomFor(axis.length) + kApart;
  const Tensor scratch = job.visit.Scratch(room * threads * static_cast<int64_t>(sizeof(Key)));
  const Selector<Key> selector(shares_lines ? job.threads : 1);
  const int bytes = ByteSize(job.operands[0].dtype());
  ParallelFor(axis.lines(), threads, [&](int thread, int64_t begin, int64_t end) {
    const std::span own(static_cast<Key*>(scratch.data()) + thread * room, room);
    for (int64_t number = begin; number < end; ++number) {
      const Line line = LineOf(job.operands[0], axis, number, axis.length);
      const int64_t place = selector.FirstPlace(
          line, axis.length, selector.KeyOfRank(line, axis.length, job.sizes[3], own));
      std::memcpy(static_cast<char*>(job.results[0].data()) + number * bytes, line.At(place),
                  bytes);
      static_cast<int64_t*>(job.results[1].data())[number] = place;
    }
  });
}

}  // namespace

void Select(const Job& job) {
  ByteSize(job.operands[0].dtype()) == 8 ? SelectWith<uint64_t>(job) : SelectWith<uint32_t>(job);
}

}  // namespace tenfuse::runtime::cpu
