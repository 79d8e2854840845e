#pragma once

#include <cstdint>
#include <vector>

#include "support/fields.h"

namespace tenfuse::hlir {

// The way back from panels to the elements of the one constant that they reorder.
struct Unpacking {
  // Index i is at i*stride in the constant, and at i/block*by_block + i%block*by_one in the panels.
  struct Axis {
    int64_t extent;
    int64_t stride;
    int64_t block;
    int64_t by_block;
    int64_t by_one;
    TENFUSE_FIELDS(extent, stride, block, by_block, by_one)
  };

  std::vector<Axis> terms;
  std::vector<Axis> columns;  // These lead to a column's number, and not yet to its place.
  int64_t width;
  int64_t panel_size;
  TENFUSE_FIELDS(terms, columns, width, panel_size)

  void Run(const char* panels, char* elements, int element_bytes) const;
};

}  // namespace tenfuse::hlir
