// Made from Highway's headers, since its shared library alone is three times the runtime's size.
#include "runtime/cpu/quicksort.h"

#include <hwy/contrib/sort/vqsort.h>

#include <array>

#include "runtime/cpu/level.h"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/quicksort.cc"
#include <hwy/foreach_target.h>
// These follow it.
#include <hwy/contrib/sort/traits-inl.h>
#include <hwy/contrib/sort/traits128-inl.h>
#include <hwy/contrib/sort/vqsort-inl.h>

HWY_BEFORE_NAMESPACE();
namespace tenfuse::runtime::cpu::HWY_NAMESPACE {
namespace {

#if VQSORT_ENABLED
namespace hn = hwy::HWY_NAMESPACE;

template <typename Traits, typename Lane>
void SortLanes(Lane* lanes, size_t count) {
  hn::Sort(hn::SortTag<Lane>(), hn::detail::SharedTraits<Traits>(), lanes, count,
           static_cast<Lane*>(nullptr));
}

template <typename Item>
void Sort(std::span<Item> items) {
  if constexpr (sizeof(Item) == 16) {
    SortLanes<hn::detail::Traits128<hn::detail::OrderAscending128>>(
        reinterpret_cast<uint64_t*>(items.data()), 2 * items.size());
  } else {
    SortLanes<hn::detail::TraitsLane<hn::detail::OrderAscending<Item>>>(items.data(), items.size());
  }
}
#endif

}  // namespace
}  // namespace tenfuse::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
// The one part that is not in the headers: the seed for choosing pivots.
void hwy::Sorter::Fill24Bytes(const void* seed_heap, size_t seed_num, void* bytes) {
  const auto address = reinterpret_cast<uint64_t>(seed_heap);
  const std::array<uint64_t, 3> seed = {address * 0x9e3779b97f4a7c15, seed_num, ~address};
  CopyBytes<sizeof(seed)>(seed.data(), bytes);
}

namespace tenfuse::runtime::cpu {

void SortItems(std::span<uint32_t> items) { TENFUSE_FOR_THIS_CPU(Sort<uint32_t>)(items); }
void SortItems(std::span<uint64_t> items) { TENFUSE_FOR_THIS_CPU(Sort<uint64_t>)(items); }
void SortItems(std::span<hwy::uint128_t> items) {
  TENFUSE_FOR_THIS_CPU(Sort<hwy::uint128_t>)(items);
}

}  // namespace tenfuse::runtime::cpu
#endif
