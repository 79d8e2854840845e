#pragma once

#include <cstdint>

namespace emulator {

// What tests set and read, through tests/python/emulator.py.
struct Controls {
  // If set, each module that is loaded has its last `edit_from` replaced, to plant a fault.
  const char* edit_from = nullptr;
  const char* edit_to = nullptr;
  int64_t has_no_device = 0;

  int64_t kernel_launches = 0;
  int64_t library_products = 0;
  int64_t graph_launches = 0;
  int64_t graphs_made = 0;
  int64_t copies = 0;
  int64_t waits = 0;
  int64_t allocations = 0;  // That are alive.

  // While this is set, the rest count the requests of warps.
  int64_t measure = 0;
  int64_t global_requests = 0;
  int64_t bytes_used = 0;
  int64_t bytes_moved = 0;  // In whole sectors.
  int64_t shared_requests = 0;
  int64_t bank_conflicts = 0;
};

extern "C" Controls controls;

}  // namespace emulator
