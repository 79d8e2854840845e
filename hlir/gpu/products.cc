#include "hlir/gpu/products.h"

#include <fmt/core.h>

#include "hlir/gpu/tiles.h"
#include "ir/prover.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Carries;

constexpr int64_t kSide = BlockTile::kSide;
constexpr int64_t kEnoughBlocks = 128;
constexpr int64_t kSumBytes = 32;  // Along the longer side of a thread's rectangle.
constexpr int64_t kNarrowSide = 4;
constexpr int64_t kStepsPerRun = kTermsPerRun / kSide;
constexpr int64_t kRunsInFloat32 = 64;

Indices TileCounts(const TilePlan& plan) {
  const Contraction& product = plan.product;
  return {PointsOf(product.batch), CeilDiv(PointsOf(product.rows), plan.rows * kSide),
          CeilDiv(PointsOf(product.columns), plan.columns * kSide)};
}

// A long float32 sum is taken in runs, whose totals are added apart.
Block InRuns(const BlockTile& tile, const Contraction& product, const BlockTile::Origin& origin,
             Expr& sum) {
  const Index steps = CeilDiv(PointsOf(product.terms), kSide);
  const Index runs = CeilDiv(steps, kStepsPerRun);
  if (sum.dtype() != DType::kFloat32 || runs.range().max <= 1)
    return tile.Multiply(product, origin, 0, steps, sum);
  const Expr total = tile.NewSums(
      "long_sums", runs.range().max <= kRunsInFloat32 ? DType::kFloat32 : DType::kFloat64);
  const Index run = sum.context().NewVar(runs);
  Block body = tile.Multiply(product, origin, run * kStepsPerRun,
                             Min(steps - run * kStepsPerRun, kStepsPerRun), sum);
  body.push_back(tile.EachSum({Accumulate(Op::kAdd, total, sum)}));
  sum = Cast(total, sum.dtype());
  return {tile.EachSum({Store(total, Like(total, 0))}),
          For(run, Carries::kUnknown, std::move(body))};
}

}  // namespace

std::vector<TilePlan> PlanTiles(const Definition& sums) {
  Contraction product = ContractionOf(sums);
  if (product.rows.back().id() > product.columns.back().id()) {
    std::swap(product.left, product.right);
    std::swap(product.rows, product.columns);
  }
  const Index shorter = Min(PointsOf(product.rows), PointsOf(product.columns));

  const int64_t most = kSumBytes / ByteSize(product.left.dtype());
  TilePlan large{product, SumsToCover(product.rows, most), 0, 0};
  large.columns = SumsToCover(product.columns, large.rows > most / 2 ? 4 : most);
  large.margin = Min(ir::Product(TileCounts(large)) - kEnoughBlocks, shorter - kNarrowSide);
  const TilePlan small{product, SumsToCover(product.rows, 2), SumsToCover(product.columns, 2),
                       shorter - kSide};
  std::vector<TilePlan> plans = {large, small};
  if (ir::ProvesNonNegative(large.margin)) plans.pop_back();
  std::erase_if(plans, [](const TilePlan& plan) { return ir::ProvesAtMost(plan.margin, -1); });
  return plans;
}

Launch ScheduleTiles(const Kernel& kernel, const TilePlan& plan, const Assumptions& assumptions) {
  const Contraction& product = plan.product;
  const Indices counts = TileCounts(plan);
  const Index tasks = ir::Product(counts);
  const Grid grid(kernel.context(), tasks, MostBlocks(tasks, assumptions), kSide, kSide);
  Block block;
  const BlockTile tile(grid, plan.rows, plan.columns, block);
  const Indices at = Delinearize(grid.task(), counts);
  const BlockTile::Origin origin{Delinearize(at[0], ExtentsOf(product.batch)),
                                 at[1] * tile.height(), at[2] * tile.width()};
  Expr sum = tile.NewSums("sums", product.left.dtype());
  Block work = InRuns(tile, product, origin, sum);
  work.push_back(tile.Finish(kernel, product, origin, sum));
  Append(block, FlattenAccesses(GuardAfterChecks(work)));
  return {grid.Launch(block),
          fmt::format("product in {} x {} tiles of shared memory", tile.height(), tile.width())};
}

}  // namespace tenfuse::hlir
