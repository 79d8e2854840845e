#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "support/fields.h"

namespace tenfuse::hlir {

// The parameters of one kernel's schedule that tuning may change.
struct Knobs {
  int64_t interleave = 4;  // At most.
  int64_t task_cycles = 8192;
  int64_t thread_percent = 100;  // Scales the estimate of work from which threads are woken.
  int64_t group_elements = 512;  // Of short rows that go through each pass together.
  int64_t prefetches = 1;
  int64_t rows_per_update = 8;  // Of a column reduction's accumulators in memory.
  int64_t tile_height = 32;     // Of a transpose.
  int64_t tile_width = 1024;
  // These keep a product's rows and sums in the second-level cache.
  int64_t chunk_rows = 48;
  int64_t chunk_sums = 64 << 10;
  int64_t tasks_per_thread = 8;
  TENFUSE_FIELDS(interleave, task_cycles, thread_percent, group_elements, prefetches,
                 rows_per_update, tile_height, tile_width, chunk_rows, chunk_sums, tasks_per_thread)
};

struct Knob {
  std::string_view name;
  int64_t Knobs::* member;
  std::array<int64_t, 2> others;  // The values worth trying. Those that matter most come first.
};

inline constexpr std::array<Knob, 11> kKnobs = {{
    {"interleave", &Knobs::interleave, {2, 1}},
    {"thread_percent", &Knobs::thread_percent, {25, 400}},
    {"chunk_rows", &Knobs::chunk_rows, {96, 24}},
    {"prefetches", &Knobs::prefetches, {0, 1}},
    {"group_elements", &Knobs::group_elements, {2048, 1}},
    {"tile_height", &Knobs::tile_height, {128, 16}},
    {"tile_width", &Knobs::tile_width, {256, 64}},
    {"rows_per_update", &Knobs::rows_per_update, {4, 16}},
    {"chunk_sums", &Knobs::chunk_sums, {16 << 10, 256 << 10}},
    {"tasks_per_thread", &Knobs::tasks_per_thread, {2, 32}},
    {"task_cycles", &Knobs::task_cycles, {32768, 1024}},
}};

}  // namespace tenfuse::hlir
