#include "runtime/cpu/keys.h"

#include <limits>
#include <tuple>

#include "runtime/cpu/level.h"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/keys.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenfuse::runtime::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename Bits>
constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);

// Plain loops, which the compiler vectorizes for each width.
template <typename Key, typename Bits, Bits kInfinity>
struct FloatKeys {
  using Stored = Bits;
  HWY_INLINE Key ToKey(Bits bits) const {
    const Key magnitude = bits & ~kSign<Bits>;
    const Key key = bits >= kSign<Bits> ? kSign<Key> - magnitude : kSign<Key> + magnitude;
    return magnitude > kInfinity ? ~Key{0} : key;
  }
  HWY_INLINE Bits FromKey(Key key) const {
    return key >= kSign<Key> ? key - kSign<Key> : (kSign<Key> - key) | kSign<Bits>;
  }
};

template <typename Key, typename Bits>
struct IntegerKeys {
  using Stored = Bits;
  Bits sign;
  HWY_INLINE Key ToKey(Bits bits) const { return static_cast<Bits>(bits ^ sign); }
  HWY_INLINE Bits FromKey(Key key) const { return key ^ sign; }
};

template <typename Key>
struct TruthKeys {
  using Stored = uint8_t;
  HWY_INLINE Key ToKey(uint8_t byte) const { return byte != 0; }
  HWY_INLINE uint8_t FromKey(Key key) const { return key; }
};

template <typename Format, typename Key>
HWY_INLINE void Move(Format format, const Line& line, int64_t begin, std::span<Key> keys) {
  auto* __restrict values = reinterpret_cast<Format::Stored*>(line.At(begin));
  Key* __restrict each = keys.data();
  const Key flip = line.descending ? ~Key{0} : 0;
  const int64_t stride = line.stride;
  const int64_t count = std::ssize(keys);
  if constexpr (std::is_const_v<Key>) {
    for (int64_t i = 0; i < count; ++i) values[i * stride] = format.FromKey(each[i] ^ flip);
  } else {
    for (int64_t i = 0; i < count; ++i) each[i] = format.ToKey(values[i * stride]) ^ flip;
  }
}

// To the keys, or from them if they are const.
template <typename Element>
void Convert(const Line& line, int64_t begin, std::span<Element> keys) {
  using Key = std::remove_const_t<Element>;
  const auto integers = [&]<typename Bits>(Bits) {
    return IntegerKeys<Key, Bits>{IsSignedInteger(line.dtype) ? kSign<Bits> : Bits{0}};
  };
  if constexpr (sizeof(Key) == 8) {
    if (IsFloat(line.dtype))
      return Move(FloatKeys<Key, Key, 0x7ff0000000000000>(), line, begin, keys);
    return Move(integers(Key{}), line, begin, keys);
  } else {
    switch (line.dtype) {
      case DType::kFloat32: return Move(FloatKeys<Key, Key, 0x7f800000>(), line, begin, keys);
      case DType::kFloat16: return Move(FloatKeys<Key, uint16_t, 0x7c00>(), line, begin, keys);
      case DType::kBFloat16: return Move(FloatKeys<Key, uint16_t, 0x7f80>(), line, begin, keys);
      case DType::kBool: return Move(TruthKeys<Key>(), line, begin, keys);
      case DType::kInt8:
      case DType::kUInt8: return Move(integers(uint8_t{}), line, begin, keys);
      case DType::kInt16:
      case DType::kUInt16: return Move(integers(uint16_t{}), line, begin, keys);
      default: return Move(integers(Key{}), line, begin, keys);
    }
  }
}

// Few keys are between the bounds, so those are copied one by one from a word of mask bits.
template <typename Key>
Tally Count(std::span<const Key> keys, Key low, Key high, Key* between) {
  const hn::ScalableTag<Key> tag;
  constexpr size_t kWord = 64;
  const size_t lanes = hn::Lanes(tag);
  auto below = hn::Zero(tag);
  auto above_low = below;
  auto above_high = below;
  Key* next = between;
  size_t i = 0;
  for (; i + kWord <= keys.size(); i += kWord) {
    uint64_t inside = 0;
    for (size_t lane = 0; lane < kWord; lane += lanes) {
      const auto vector = hn::LoadU(tag, &keys[i + lane]);
      const auto past_low = hn::Gt(vector, hn::Set(tag, low));
      below = hn::Sub(below, hn::VecFromMask(tag, hn::Lt(vector, hn::Set(tag, low))));
      above_low = hn::Sub(above_low, hn::VecFromMask(tag, past_low));
      above_high = hn::Sub(above_high, hn::VecFromMask(tag, hn::Gt(vector, hn::Set(tag, high))));
      uint64_t bits = 0;
      hn::StoreMaskBits(tag, hn::And(past_low, hn::Lt(vector, hn::Set(tag, high))),
                        reinterpret_cast<uint8_t*>(&bits));
      inside |= bits << lane;
    }
    for (; inside != 0; inside &= inside - 1) *next++ = keys[i + __builtin_ctzll(inside)];
  }
  Tally tally;
  tally.below = static_cast<int64_t>(hn::GetLane(hn::SumOfLanes(tag, below)));
  tally.at_low =
      static_cast<int64_t>(i - hn::GetLane(hn::SumOfLanes(tag, above_low))) - tally.below;
  tally.up_to_high = static_cast<int64_t>(i - hn::GetLane(hn::SumOfLanes(tag, above_high)));
  for (const Key key : keys.subspan(i)) {
    tally += {key < low, key == low, 0, key <= high};
    if (key > low && key < high) *next++ = key;
  }
  tally.between = next - between;
  return tally;
}

template <typename Key>
void Rank(const ShortLine<Key>& keys, size_t count, ShortLine<Key>& ranks) {
  const hn::ScalableTag<Key> tag;
  for (size_t i = 0; i < count; i += hn::Lanes(tag)) {
    const auto own = hn::LoadU(tag, &keys[i]);
    const auto places = hn::Iota(tag, i);
    auto rank = hn::Zero(tag);
    for (size_t j = 0; j < count; ++j) {
      const auto other = hn::Set(tag, keys[j]);
      const auto earlier =
          hn::Or(hn::Lt(other, own), hn::And(hn::Eq(other, own), hn::Lt(hn::Set(tag, j), places)));
      rank = hn::Sub(rank, hn::VecFromMask(tag, earlier));
    }
    hn::StoreU(rank, tag, &ranks[i]);
  }
}

template <typename Key>
size_t Find(std::span<const Key> keys, Key low, Key high) {
  const hn::ScalableTag<Key> tag;
  const size_t lanes = hn::Lanes(tag);
  size_t i = 0;
  for (; i + lanes <= keys.size(); i += lanes) {
    const auto outside =
        hn::Gt(hn::Sub(hn::LoadU(tag, &keys[i]), hn::Set(tag, low)), hn::Set(tag, high - low));
    if (!hn::AllTrue(tag, outside)) return i + hn::FindFirstTrue(tag, hn::Not(outside));
  }
  while (i < keys.size() && keys[i] - low > high - low) ++i;
  return i;
}

template <typename Key>
KeyLoops<Key> LoopsFor() {
  return {Convert<Key>, Convert<const Key>, Count<Key>, Find<Key>, Rank<Key>};
}

std::tuple<KeyLoops<uint32_t>, KeyLoops<uint64_t>> AllKeyLoops() {
  return {LoopsFor<uint32_t>(), LoopsFor<uint64_t>()};
}

}  // namespace
}  // namespace tenfuse::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenfuse::runtime::cpu {

template <typename Key>
const KeyLoops<Key>& KeyLoops<Key>::Get() {
  static const auto loops = std::get<KeyLoops>(TENFUSE_FOR_THIS_CPU(AllKeyLoops)());
  return loops;
}

template struct KeyLoops<uint32_t>;
template struct KeyLoops<uint64_t>;

}  // namespace tenfuse::runtime::cpu
#endif
