#pragma once

#include <set>

#include "hlir/schedule.h"

namespace tenfuse::hlir {

// Loops whose iterations threads share. Their accesses are flat.
struct Sweep {
  Indices vars;
  ir::Block body;

  Indices Extents() const;
  Index Count() const { return ir::Product(Extents()); }
  Index Position() const { return Linearize(vars, Extents()); }
  bool Moves(Expr e) const;
};

// The leading independent loops of a kernel, as a sweep. It has no variables if there are none.
Sweep OuterSweep(const ir::Block& block);

// Marks as parallel, in each nest of a row's statements, the loops that its team will share.
ir::Block MarkSweeps(const ir::Block& row);
inline bool IsSweep(const ir::Stmt& stmt) { return stmt.mapping == ir::Mapping::kParallel; }
Sweep SweepAt(const ir::Stmt& loop);
std::vector<Sweep> SweepsOf(const ir::Block& row);

// The arrays of which each sweep touches only the element at its own position. No thread needs
// another's elements of those.
std::set<const Buffer*> InStepLocals(const ir::Block& row);

// Computes those that are not accumulators again wherever they are read.
ir::Block Recompute(const ir::Block& row);

}  // namespace tenfuse::hlir
