#include "hlir/scan.h"

#include <fmt/core.h>

#include "hlir/cpu/schedule.h"
#include "ir/schedule.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;

constexpr int64_t kColumnsPerTask = 512;
constexpr int64_t kEnoughTasks = 4;
constexpr int64_t kLeastChunk = 1 << 15;  // Elements.
constexpr int64_t kLeastChunks = 8;       // Fewer do not repay the second pass.
constexpr int64_t kMostChunks = 64;

}  // namespace

Schedule ScheduleScanForCpu(const Kernel& kernel, int vector_bytes) {
  ir::Context& context = kernel.context();
  ScanLoops scan(kernel);
  const int width = std::max(vector_bytes / std::max(scan.term_bytes(), 4), 4);
  const Lanes lanes{width, width, 1,
                    [&](Index count, const Lanes::Body& body) {
                      const Index lane = context.NewVar(count);
                      return Block{VectorFor(lane, width, body(lane))};
                    },
                    true};
  const Index tiles = CeilDiv(scan.columns(), kColumnsPerTask);
  const Index possible =
      Min(Min(scan.length() * scan.columns() / kLeastChunk, scan.length() / 128), kMostChunks);
  const Index worthwhile =
      Clamp(Min(kEnoughTasks - scan.rows() * tiles, possible - kLeastChunks + 1), 0, 1);
  int cost = 8;
  for (const Stage& stage : kernel.stages) cost += TotalCost(stage.definition->body);
  if (kernel.stages[0].definition->combine == Op::kLogAddExp) cost += 200;

  const std::string summary = fmt::format(
      "scan {} ({} lanes)", scan.columns() == 1 ? "along vectors" : "across vectors", width);
  return ScanSchedule(
      scan, Max(possible * worthwhile, 1), summary, [&](ScanLoops::Pass pass) -> Step {
        const Indices counts = {scan.rows(), scan.chunks(), tiles};
        const Index task = context.NewVar(ir::Product(counts));
        const Indices at = Delinearize(task, counts);
        const Index first = at[2] * kColumnsPerTask;
        Block body =
            scan.columns() == 1
                ? scan.AlongRow(pass, at[0], at[1], lanes)
                : scan.DownColumns(pass, at[0], at[1], first,
                                   Min(scan.columns() - first, kColumnsPerTask), kColumnsPerTask,
                                   [&](const ir::Stmt& loop) { return Vectorize(loop, width, 1); });
        return {Parallelize(For(task, ir::Carries::kNothing, std::move(body))),
                scan.rows() * scan.length() * scan.columns() * cost / width};
      });
}

}  // namespace tenfuse::hlir
