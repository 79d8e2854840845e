#include "hlir/gpu/maps.h"

#include <fmt/core.h>

#include <utility>

#include "hlir/gpu/packs.h"
#include "ir/prover.h"
#include "ir/schedule.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Stmt;

constexpr int64_t kThreads = 128;
constexpr int kElementsPerThread = 8;
constexpr int kCostPerThread = 800;  // Bounds the code that unrolling makes.
constexpr int64_t kShortAxis = 8;
constexpr int64_t kTile = 32;
constexpr size_t kMostTiles = 5;  // Of float64, in 48 KB of shared memory.

int ElementsPerThread(const Sweep& map) {
  int elements = std::min(kElementsPerThread, ElementsInRegisters(std::span(&map, 1)));
  while (elements > 1 && elements * TotalCost(Expressions(map.body)) > kCostPerThread)
    elements /= 2;
  return elements;
}

Launch InPacks(ir::Context& context, const Sweep& map, Assumptions& assumptions) {
  // A single loop needs no assumption: the first threads take what is left after the last pack.
  const bool has_tail = map.vars.size() == 1;
  const int lanes = has_tail ? WidestPack(map) : DividingPack(map, WidestPack(map), assumptions);
  const int trips = std::max(ElementsPerThread(map) / lanes, 1);
  const Index blocks = CeilDiv(map.Count(), kThreads * trips * lanes);
  const Grid grid(context, blocks, MostBlocks(blocks, assumptions), kThreads, 1);
  const Index trip = context.NewVar(trips);
  const Share share{trip, context.NewVar(lanes),
                    (grid.task() * trips + trip) * kThreads + grid.x()};
  Loaded loaded;
  Block body = TakePacks(map, share, assumptions, loaded);
  if (has_tail) {
    const Index rest = map.Count() % lanes;
    const Index thread = grid.task() * kThreads + grid.x();
    body.push_back(If(IsLess(context, thread, rest),
                      Substitute(map.body, map.vars[0], map.Count() - rest + thread)));
  }
  return {grid.Launch(std::move(body)),
          fmt::format("map ({} x {} elements a thread)", trips, lanes)};
}

// Whether the access strides along the innermost loop, and is contiguous along the partner.
bool Crosses(Expr access, Index inner, Index partner) {
  const auto is_adjacent = [](const ir::Linear& linear) {
    return linear.stride.range().min >= -1 && linear.stride.range().max <= 1;
  };
  const auto along = AsLinear(access.offset(), inner);
  const auto down = AsLinear(access.offset(), partner);
  return along && down && !is_adjacent(*along) && is_adjacent(*down) && down->stride != 0;
}

std::optional<Index> FindPartner(const Sweep& map) {
  if (ir::ProvesAtMost(map.vars.back().extent(), kShortAxis)) return {};
  for (const Expr access : Accesses(map.body)) {
    for (const Index partner : map.vars) {
      if (Crosses(access, map.vars.back(), partner)) return partner;
    }
  }
  return {};
}

// Crossing accesses go through square tiles of shared memory, and are made with the threads turned.
class Transpose {
 public:
  Transpose(ir::Context& context, const Sweep& map, Index partner, const Assumptions& assumptions)
      : context_(context),
        map_(map),
        partner_(partner),
        inner_(map.vars.back()),
        grid_(context, ir::Product(TileCounts()),
              MostBlocks(ir::Product(TileCounts()), assumptions), kTile, kThreads / kTile),
        row_(context.NewVar(kTile)),
        column_(context.NewVar(kTile)) {}

  Launch Run() {
    Block loads;
    Block stores;
    Block body = map_.body;
    ir::Rewriter through_tiles([&](Expr e, ir::Rewriter&) {
      const Expr tile = e.Is(Op::kLoad) ? NewTileFor(e) : Expr();
      if (tile) loads.push_back(Store(tile, e));
      return tile;
    });
    for (Stmt& stmt : body) {
      stmt.value = through_tiles(stmt.value);
      const Expr tile = NewTileFor(stmt.target);
      if (tile) stores.push_back(Store(std::exchange(stmt.target, tile), tile));
    }
    Block block = tiles_;
    if (!loads.empty()) Append(block, {OverTile(loads, true), ir::Barrier()});
    block.push_back(OverTile(body, false));
    if (!stores.empty()) Append(block, {ir::Barrier(), OverTile(stores, true)});
    return {grid_.Launch(std::move(block)),
            fmt::format("transpose in {0} x {0} tiles of shared memory", kTile)};
  }

 private:
  bool IsTiled(Index var) const { return var == partner_ || var == inner_; }

  Indices TileCounts() const {
    Indices counts;
    for (const Index var : map_.vars)
      counts.push_back(CeilDiv(var.extent(), IsTiled(var) ? kTile : 1));
    return counts;
  }

  Expr NewTileFor(Expr access) {
    if (!Crosses(access, inner_, partner_) || tiles_.size() == kMostTiles) return {};
    // With one more bank in each row, a column too lies in all the banks.
    const int64_t pitch = kTile + std::max(4 / ByteSize(access.dtype()), 1);
    const Buffer* tile = context_.NewBuffer(access->buffer->name + "_tile", access.dtype(),
                                            {kTile * pitch}, ir::Scope::kBlock);
    tiles_.push_back(Declare(tile));
    return FlatLoad(tile, row_ * pitch + column_);
  }

  // Threads past an edge repeat the last element, so that no branch comes between the loads.
  Stmt OverTile(const Block& body, bool turned) const {
    const Index trip = context_.NewVar(kTile / grid_.y().extent());
    const Index across = trip * grid_.y().extent() + grid_.y();
    const Index row = turned ? grid_.x() : across;
    const Index column = turned ? across : grid_.x();
    ir::Rewriter place;
    place.Replace(row_, row);
    place.Replace(column_, column);
    const Indices tile = Delinearize(grid_.task(), TileCounts());
    for (size_t i = 0; i < tile.size(); ++i) {
      const Index var = map_.vars[i];
      const Index at = tile[i] * kTile + (var == partner_ ? row : column);
      place.Replace(var, !IsTiled(var)               ? tile[i]
                         : var.extent() % kTile == 0 ? at
                                                     : Min(at, var.extent() - 1));
    }
    return MappedFor(ir::Mapping::kUnrolled, trip, Rewrite(body, place));
  }

  ir::Context& context_;
  const Sweep& map_;
  Index partner_;
  Index inner_;
  Grid grid_;
  Index row_;
  Index column_;
  Block tiles_;
};

}  // namespace

Launch ScheduleMap(ir::Context& context, Sweep map, Assumptions& assumptions) {
  if (map.vars.empty()) map.vars = {context.NewVar(1)};
  const std::optional<Index> partner = FindPartner(map);
  if (!partner) return InPacks(context, map, assumptions);
  const Index length = partner->extent();
  if (!length.IsConstant() || length.constant() > kShortAxis)
    return Transpose(context, map, *partner, assumptions).Run();
  // A thread takes all of a short partner, and so uses whole what it fetches.
  std::erase(map.vars, *partner);
  map.body = Unroll(For(*partner, ir::Carries::kNothing, map.body));
  return InPacks(context, map, assumptions);
}

}  // namespace tenfuse::hlir
