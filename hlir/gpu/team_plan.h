#pragma once

#include "hlir/gpu/packs.h"

namespace tenfuse::hlir {

inline constexpr int64_t kLargestTeam = 512;

// The parameters of the row and column reduction families.
struct TeamPlan {
  // How the team takes the sweeps of one length.
  struct Packing {
    Index count;
    Index trip;
    Index lane;
    bool one_round = false;  // The trips cover it.
  };

  // Neighbouring threads take neighbouring rows, and a team lies along y.
  bool by_columns = false;
  // Powers of two, which may depend on sizes. A team along x is part of a warp, or a whole block.
  Index team_size;
  Index teams_per_block;
  // Each sweep takes one round, and leaves what it loads and computes in registers for the next.
  bool resident = false;
  std::vector<Packing> packings;

  const Packing& PackingOf(Index count) const {
    return *std::ranges::find(packings, count, &Packing::count);
  }
};

// The body of `rows` has its sweeps marked.
TeamPlan PlanTeams(const Sweep& rows, Assumptions& assumptions);

}  // namespace tenfuse::hlir
