#pragma once

#include <map>

#include "ir/expr.h"

namespace tenfuse::codegen {

// Flat accesses, sorted into runs of consecutive elements. Where lanes are a stride apart, a run
// can move as a block and be shuffled, in place of a gather for each access.
class AccessRuns {
 public:
  void Add(ir::Expr access);
  // The run that holds the access, in rising order. It is alone if it was never added.
  std::vector<ir::Expr> RunOf(ir::Expr access) const;

 private:
  using Key = std::pair<const ir::Buffer*, const ir::Node*>;
  static Key KeyOf(ir::Expr access);

  std::map<Key, std::map<int64_t, ir::Expr>> by_constant_;
};

// The four neighbours that move together with the access. The last four may overlap the others.
std::span<const ir::Expr> QuadOf(std::span<const ir::Expr> run, ir::Expr access);

}  // namespace tenfuse::codegen
