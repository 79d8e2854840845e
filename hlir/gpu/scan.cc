#include "hlir/scan.h"

#include "hlir/gpu/grid.h"
#include "hlir/gpu/schedule.h"
#include "ir/index_width.h"
#include "ir/schedule.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;

constexpr int kWarp = 32;
constexpr int64_t kThreads = 128;
constexpr int64_t kEnoughThreads = 1 << 17;
constexpr int64_t kLeastTrips = 32;
// Each chunk reads the totals of all before it, which its lanes share.
constexpr int64_t kMostChunksPerLane = 128;

}  // namespace

Schedule ScheduleScanForGpu(const Kernel& kernel) {
  ir::Context& context = kernel.context();
  ScanLoops scan(kernel);
  const bool along = scan.columns() == 1;
  const int most_lanes = along ? kWarp : 1;
  const Index width = Min(PowerOfTwoAtLeast(scan.length()), most_lanes);
  const Index lines = scan.rows() * scan.columns();
  const Index chunks = Min(kEnoughThreads / most_lanes / lines,
                           scan.length() / std::max<int64_t>(most_lanes * kLeastTrips, 128));

  const char* summary =
      along ? "scan by shuffles, up to a warp to a row" : "scan, a thread to a column";
  return ScanSchedule(
      scan, Clamp(chunks, 1, kMostChunksPerLane * most_lanes), summary,
      [&](ScanLoops::Pass pass) -> Step {
        const Indices counts = {scan.rows(), scan.chunks(), scan.columns()};
        const Index teams = kThreads / width;
        const Grid grid(context, CeilDiv(ir::Product(counts), teams), Grid::kMostBlocks, width,
                        teams);
        const Index task = grid.task() * teams + grid.y();
        const Indices at = Delinearize(task, counts);
        const Lanes lanes{width, most_lanes, 4, [&](Index count, const Lanes::Body& body) {
                            return Block{If(IsLess(context, grid.x(), count), body(grid.x()))};
                          }};
        const Block body = along ? scan.AlongRow(pass, at[0], at[1], lanes)
                                 : scan.DownColumns(pass, at[0], at[1], at[2], 1, 1, ir::Unroll);
        const ir::Stmt launch =
            grid.Launch({If(IsLess(context, task, ir::Product(counts)), GuardAfterChecks(body))});
        return {.tasks = launch, .narrow = NarrowIndexMargin(Block{launch}).range().min >= 0};
      });
}

}  // namespace tenfuse::hlir
