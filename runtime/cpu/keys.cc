#include "runtime/cpu/keys.h"

#include <limits>
#include <tuple>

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
  auto* __restrict values = reinterpret_cast<typename Format::Stored*>(line.At(begin));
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

template <typename Key>
Tally Count(std::span<const Key> keys, Key low, Key high, Key* between) {
  const hn::ScalableTag<Key> tag;
  const size_t lanes = hn::Lanes(tag);
  size_t below = 0;
  size_t above_low = 0;
  size_t above_high = 0;
  size_t kept = 0;
  size_t i = 0;
  for (; i + lanes <= keys.size(); i += lanes) {
    const auto vector = hn::LoadU(tag, &keys[i]);
    const auto past_low = hn::Gt(vector, hn::Set(tag, low));
    below += hn::CountTrue(tag, hn::Lt(vector, hn::Set(tag, low)));
    above_low += hn::CountTrue(tag, past_low);
    above_high += hn::CountTrue(tag, hn::Gt(vector, hn::Set(tag, high)));
    const auto inside = hn::And(past_low, hn::Lt(vector, hn::Set(tag, high)));
    // Some processors compress into memory far more slowly than into a register.
    hn::StoreU(hn::Compress(vector, inside), tag, between + kept);
    kept += hn::CountTrue(tag, inside);
  }
  for (const Key key : keys.subspan(i)) {
    below += key < low;
    above_low += key > low;
    above_high += key > high;
    between[kept] = key;
    kept += key > low && key < high;
  }
  const auto count = [](size_t n) { return static_cast<int64_t>(n); };
  return {count(below), count(keys.size() - above_low - below), count(kept),
          count(keys.size() - above_high)};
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
  return {Convert<Key>, Convert<const Key>, Count<Key>, Find<Key>};
}

std::tuple<KeyLoops<uint32_t>, KeyLoops<uint64_t>> AllKeyLoops() {
  return {LoopsFor<uint32_t>(), LoopsFor<uint64_t>()};
}

}  // namespace
}  // namespace tenfuse::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenfuse::runtime::cpu {

HWY_EXPORT(AllKeyLoops);

template <typename Key>
const KeyLoops<Key>& KeyLoops<Key>::Get() {
  static const auto loops = std::get<KeyLoops>(HWY_DYNAMIC_DISPATCH(AllKeyLoops)());
  return loops;
}

template struct KeyLoops<uint32_t>;
template struct KeyLoops<uint64_t>;

}  // namespace tenfuse::runtime::cpu
#endif
