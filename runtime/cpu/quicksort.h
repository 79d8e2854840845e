#pragma once

#include <hwy/base.h>

#include <span>

// Highway's vectorized quicksort, in rising order.
namespace tenfuse::runtime::cpu {

void SortItems(std::span<uint32_t> items);
void SortItems(std::span<uint64_t> items);
void SortItems(std::span<hwy::uint128_t> items);

}  // namespace tenfuse::runtime::cpu
