#pragma once

#include "ir/stmt.h"

namespace tenfuse::hlir {

// How to run one perfect loop nest on vectors. These parameters cover the schedule families:
//   map:              the vector loop is the contiguous one;
//   row reduction:    no vector loop here, and each pass over the row gets its own;
//   column reduction: the vector loop is outside the reduction, as also for very short rows;
//   transpose:        a partner loop is unrolled in the vector loop, so that strided accesses come
//                     in blocks that turn over in registers.
struct VectorPlan {
  std::optional<ir::Index> vector;
  ir::Indices unrolled;            // Short loops of the nest, moved inside the vector loop.
  std::optional<ir::Index> tiled;  // A long partner loop, of which a tile is moved inside.
  int lanes = 1;
  bool is_strided = false;  // Some access has its lanes a symbolic stride apart.
  double cost = 0;          // Rough cycles for the whole nest.
};

// The cheapest plan by a cost model. Accesses must be flat.
VectorPlan PlanVectors(const ir::Stmt& loop, int vector_bytes);

// Whether a loop inside a vector loop is unrolled.
bool IsShort(const ir::Stmt& loop);

}  // namespace tenfuse::hlir
