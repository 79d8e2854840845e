#include "hlir/cpu/unpacking.h"

#include <cstring>
#include <utility>

namespace tenfuse::hlir {
namespace {

// Of each point, in the constant and in the panels.
std::vector<std::pair<int64_t, int64_t>> Offsets(const std::vector<Unpacking::Axis>& axes) {
  std::vector<std::pair<int64_t, int64_t>> offsets(1);
  for (const auto& [extent, stride, block, by_block, by_one] : axes) {
    for (const auto& [plain, packed] : std::exchange(offsets, {})) {
      for (int64_t i = 0; i < extent; ++i)
        offsets.emplace_back(plain + i * stride,
                             packed + i / block * by_block + i % block * by_one);
    }
  }
  return offsets;
}

}  // namespace

void Unpacking::Run(const char* panels, char* elements, int element_bytes) const {
  auto places = Offsets(columns);
  for (auto& [plain, packed] : places) packed = packed / width * panel_size + packed % width;
  for (const auto& [plain_row, packed_row] : Offsets(terms)) {
    for (const auto& [plain, packed] : places) {
      std::memcpy(elements + (plain_row + plain) * element_bytes,
                  panels + (packed_row + packed) * element_bytes, element_bytes);
    }
  }
}

}  // namespace tenfuse::hlir
