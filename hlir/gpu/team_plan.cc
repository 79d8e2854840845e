#include "hlir/gpu/team_plan.h"

#include "ir/prover.h"
#include "support/check.h"

namespace tenfuse::hlir {
namespace {

constexpr int64_t kWarp = 32;
constexpr int64_t kWarpsOfSmallTeams = 4;
constexpr int64_t kColumnBlock = 256;
constexpr int64_t kEnoughBlocks = 256;
constexpr int64_t kEnoughThreads = 1 << 18;
constexpr int kUsualElements = 16;  // For one thread at a time.
constexpr int kMostElements = 32;
constexpr int kMostTrips = 8;

// Roughly, the memory transactions of threads that are adjacent along the variable.
double Scatter(const Sweep& sweep, Index var) {
  constexpr double kScattered = 8;
  double cost = 0;
  for (const Expr access : Accesses(sweep.body)) {
    // What the sweep does not move is loaded once.
    if (access->buffer->IsLocal() || !sweep.Moves(access)) continue;
    const auto linear = AsLinear(access.offset(), var);
    const Index stride = !linear                          ? 0
                         : linear->stride.range().max < 0 ? -linear->stride
                                                          : linear->stride;
    cost += linear ? std::min(Hint(stride), kScattered) : kScattered / 2;
  }
  return cost * Hint(sweep.Count());
}

bool PrefersColumns(const Sweep& rows, std::span<const Sweep> sweeps) {
  if (rows.vars.empty()) return false;
  double gain = 0;
  for (const Sweep& sweep : sweeps)
    gain += Scatter(sweep, sweep.vars.back()) - Scatter(sweep, rows.vars.back());
  return gain > 0;
}

struct Length {
  Index count;
  int lanes;
  int trips = 1;

  Index MostPacks() const { return UpperBound(count).value_or(kMaxSize) / lanes; }
};

// Sweeps of one length take the same packs: those that suit the busiest, if all can.
std::vector<Length> Lengths(std::span<const Sweep> sweeps, int most_lanes,
                            Assumptions& assumptions) {
  std::vector<Length> lengths;
  for (const Sweep& first : sweeps) {
    if (std::ranges::contains(lengths, first.Count(), &Length::count)) continue;
    const auto weight = [&](const Sweep& sweep) {
      return sweep.Count() == first.Count() && WidestPack(sweep) > 1
                 ? TotalCost(Expressions(sweep.body))
                 : 0;
    };
    const Sweep& busiest = *std::ranges::max_element(sweeps, {}, weight);
    int lanes = weight(busiest) > 0 ? std::min(WidestPack(busiest), most_lanes) : 1;
    for (const Sweep& sweep : sweeps) {
      if (sweep.Count() == first.Count()) lanes = DividingPack(sweep, lanes, assumptions);
    }
    lengths.push_back({first.Count(), lanes});
  }
  return lengths;
}

// Enough columns side by side to fill a sector or a cache line, and the rest of the block down
// them.
Index LargestColumnTeam(Index columns) {
  const Index width = Clamp(PowerOfTwoAtLeast(columns / kEnoughBlocks), 8, kWarp);
  return kColumnBlock / Min(width, PowerOfTwoAtLeast(columns));
}

}  // namespace

TeamPlan PlanTeams(const Sweep& rows, Assumptions& assumptions) {
  const std::vector<Sweep> sweeps = SweepsOf(rows.body);
  TeamPlan plan{.by_columns = PrefersColumns(rows, sweeps)};
  const int capacity = std::min(ElementsInRegisters(sweeps), kMostElements);
  std::vector<Length> lengths = Lengths(sweeps, plan.by_columns ? 1 : capacity, assumptions);

  Index wanted = 1;
  for (Length& length : lengths) {
    length.trips = std::clamp(std::min(capacity, kUsualElements) / length.lanes, 1, kMostTrips);
    wanted = Max(wanted, CeilDiv(length.MostPacks(), length.trips));
    // Even a short row gets threads enough to read whole sectors.
    if (!plan.by_columns) wanted = Max(wanted, Min(length.MostPacks(), length.lanes == 1 ? 8 : 4));
  }
  // Columns that fill the device by themselves need no team, unless it keeps them in registers.
  if (plan.by_columns && sweeps.size() == 1)
    wanted = Min(wanted, CeilDiv(kEnoughThreads, rows.Count()));
  const Index largest = plan.by_columns ? LargestColumnTeam(rows.Count()) : kLargestTeam;
  plan.team_size = Min(PowerOfTwoAtLeast(wanted), largest);
  plan.teams_per_block = plan.by_columns ? kColumnBlock / plan.team_size
                                         : Max(kWarp / plan.team_size * kWarpsOfSmallTeams, 1);

  Index shortfall = 0;
  for (Length& length : lengths) {
    const Index needed = CeilDiv(length.MostPacks(), plan.team_size);
    const int most = sweeps.size() > 1 ? capacity / length.lanes : length.trips;
    if (needed.IsConstant() && needed.constant() <= most)
      length.trips = static_cast<int>(needed.constant());
    shortfall = Max(shortfall, length.MostPacks() - largest * length.trips);
  }
  plan.resident = sweeps.size() > 1 && assumptions.IsAtMost(shortfall, 0);
  for (const Length& length : lengths) {
    ir::Context& context = *sweeps[0].vars[0].node()->context;
    plan.packings.push_back(
        {length.count, context.NewVar(length.trips), context.NewVar(length.lanes),
         plan.resident || ir::ProvesAtMost(length.MostPacks(), plan.team_size * length.trips)});
  }
  return plan;
}

}  // namespace tenfuse::hlir
