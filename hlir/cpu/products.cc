// Kernels with contractions. A task packs its columns of each right factor, unless they are
// constant, and then takes chunks of rows through all the stages, with their results in scratch.
#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "hlir/cpu/loops.h"
#include "hlir/cpu/schedule.h"
#include "hlir/cpu/tiles.h"
#include "ir/prover.h"
#include "ir/schedule.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Carries;

// These keep a chunk's rows in the second-level cache, and a task's panels in the third.
constexpr int64_t kChunkWindows = 256;
constexpr int64_t kChunkQueries = 24;
constexpr int64_t kTaskPanelElements = 256 << 10;

constexpr int64_t kRowsToRepayPacking = 3;
constexpr int64_t kRowsToRepayAnotherPacking = 256;
constexpr int64_t kColumnsToRepayTurning = 256;
constexpr double kLongRun = 48;
constexpr int64_t kSmallFactor = 8192;  // Threads do not share the columns of one so small.

class ProductScheduler {
 public:
  ProductScheduler(const Kernel& kernel, CpuSetting& setting)
      : kernel_(kernel),
        context_(kernel.context()),
        setting_(setting),
        last_(LastContraction(kernel).value_or(0)) {
    if (last_ > 0) {
      auto [scores, result] = AttentionProducts(kernel);
      parts_ = {{kernel.stages.data(), std::move(scores)},
                {&kernel.stages[last_], std::move(result)}};
    } else {
      parts_ = {{kernel.stages.data(), ContractionOf(*kernel.stages[0].definition)}};
      ChooseSides();
      KeepColumnsTogether();
    }
  }

  Variant Run() {
    const Contraction& first = parts_[0].product;
    if (first.rows.empty()) return {.margin = -1};
    // The task's number is filled in once the tiles have said how many there are.
    const Index batch = context_.NewVar(PointsOf(first.batch));
    batch_ = Delinearize(batch, ExtentsOf(first.batch));
    std::vector<Tiles> tiles;
    tiles.reserve(parts_.size());
    for (const Part& part : parts_)
      tiles.emplace_back(PanelLayout(part.product, setting_.vector_bytes, IsConstant(part.product)),
                         batch_, setting_.vector_bytes);
    const Sharing sharing = Share(tiles[0].layout());

    const Index task = context_.NewVar(batch.extent() * sharing.panels.count() * sharing.row_parts);
    const Indices at =
        Delinearize(task, Indices{batch.extent(), sharing.panels.count(), sharing.row_parts});
    const Index per_part = CeilDiv(sharing.rows.count(), sharing.row_parts);
    const bool single = sharing.rows.count() == sharing.row_parts;
    const Index chunk =
        context_.NewVar(single ? 1 : Clamp(sharing.rows.count() - at[2] * per_part, 0, per_part));
    Tiles::Chunk rows{sharing.rows.At(single ? at[2] : at[2] * per_part + chunk),
                      sharing.rows.sizes, [&](Expr e, Index row) { return Localize(e, row); }};
    height_ = RoundUp(ir::Product(rows.sizes), Tiles::kHeight);

    Block each_chunk;
    Index cycles = 0;
    Box columns;
    for (const Tiles& each : tiles) {
      if (&each != tiles.data()) Append(each_chunk, BetweenProducts(tiles[0], rows));
      const Index all = each.layout().panel_count();
      columns = IsAttention() ? Box{{0}, {all}} : sharing.panels.At(at[1]);
      const Index most = IsAttention() ? all : sharing.panels.sizes[0];
      const PanelLayout::Panels panels = PanelsFor(each.layout(), columns, most);
      const Definition& result = *parts_[&each - tiles.data()].stage->definition;
      // The odd pitch keeps a tile's rows in different sets of the cache.
      const Buffer* sums =
          NewScratch(result, each.product().columns, (most + 1) * each.layout().width(),
                     columns.starts[0] * each.layout().width());
      rows.prefetch = [&](Index row, Index column) {
        return IsAttention() || !first.windows.empty()
                   ? Block()
                   : PrefetchesAt(each, rows.rows, row, columns.starts[0] * each.layout().width(),
                                  column);
      };
      Append(each_chunk, each.Multiply(rows, panels, sums));
      cycles = cycles + ir::Product(result.Extents()) / (setting_.vector_bytes / 4);
    }
    Append(each_chunk, Epilogue(tiles.back(), rows, columns));
    each_task_.push_back(For(chunk, Carries::kNothing, std::move(each_chunk)));
    const ir::Stmt tasks =
        For(task, Carries::kNothing, Prune(Substitute(each_task_, batch, at[0])));
    return {
        .margin = Margin(),
        .steps = {{Parallelize(tasks), cycles}},
        .summary = fmt::format("{} in tiles of {} x {}{}", IsAttention() ? "attention" : "product",
                               Tiles::kHeight, tiles[0].layout().width(),
                               IsConstant(first) ? ", with its weights packed once" : "")};
  }

 private:
  struct Part {
    const Stage* stage;
    Contraction product;
  };
  struct Sharing {
    Tiling rows;
    Tiling panels;
    Index row_parts;
  };
  // A stage's results for the rows of a chunk.
  struct Scratch {
    const Buffer* buffer = nullptr;
    Indices axes;  // Those along a row.
    Index first;
  };

  bool IsAttention() const { return parts_.size() > 1; }

  bool IsConstant(const Contraction& product) const {
    return (PointsOf(product.batch) * PointsOf(product.terms) * PointsOf(product.columns))
                   .constant() > 0 &&
           std::ranges::none_of(PostOrder(product.right), [&](Expr e) {
             return e.Is(Op::kSymbol) || e.Is(Op::kCheck) ||
                    (e.Is(Op::kLoad) && !setting_.constants.contains(e->buffer));
           });
  }

  // Where both factors can be read in place, the smaller is the one to pack. So weights that come
  // as inputs, or that another kernel needs as they are, are never copied.
  void ChooseSides() {
    Contraction& product = parts_[0].product;
    const bool is_shared =
        product.right.Is(Op::kLoad) && setting_.read_unpacked.contains(product.right->buffer);
    const Index columns = PointsOf(product.columns);
    if ((IsConstant(product) && !is_shared) || !product.windows.empty() ||
        !product.right.Is(Op::kLoad) || !IsContiguousAlong(product.right, product.terms) ||
        columns.range().min < kColumnsToRepayTurning ||
        ir::ProvesAtMost(columns, PointsOf(product.rows)))
      return;
    std::swap(product.left, product.right);
    std::swap(product.rows, product.columns);
    product.left_by_cells = product.left;
    is_turned_ = true;
  }

  // Columns that lie in separate runs, as those of several images do, would be packed and stored
  // one by one. So the axes that lead from run to run join the batch.
  void KeepColumnsTogether() {
    Contraction& product = parts_[0].product;
    if (IsConstant(product) || is_turned_) return;
    const auto inner = std::ranges::find_if(product.columns, [&](Index axis) {
      return StrideAlong(product.right, axis) <=
             Hint(PointsOf({std::ranges::find(product.columns, axis) + 1, product.columns.end()}));
    });
    const Indices run(inner, product.columns.end());
    if (run.empty() || Hint(PointsOf(run)) < kLongRun) return;
    product.batch.insert(product.batch.end(), product.columns.begin(), inner);
    product.columns = run;
  }

  // The schedules for reductions need no packing. They are better at dot products than at columns.
  Index Margin() const {
    const Contraction& first = parts_[0].product;
    if (!IsAttention() && (IsConstant(first) || !first.windows.empty())) return 0;
    const bool dots = IsAttention() || IsContiguousAlong(first.right, first.terms);
    if (is_turned_) return PointsOf(first.columns) - kRowsToRepayPacking;
    return PointsOf(first.rows) - (dots ? kRowsToRepayPacking : 2);
  }

  Sharing Share(const PanelLayout& layout) const {
    const Contraction& product = layout.product();
    const int64_t threads = setting_.threads;
    const Knobs& knobs = setting_.knobs;
    const bool constant = IsConstant(product) && !IsAttention();
    const bool is_small =
        ir::ProvesAtMost(layout.panel_count() * layout.panel_size(), kSmallFactor);
    const bool has_few_rows =
        !constant && !is_small && ir::ProvesAtMost(PointsOf(product.rows), 2 * knobs.chunk_rows);
    // Short chunks spread the traffic with memory evenly among the tiles.
    const int64_t height = IsAttention() ? kChunkQueries
                           : constant && layout.StaysInCache()
                               ? 2 * Tiles::kHeight
                               : knobs.chunk_rows * (has_few_rows ? 2 : 1);
    const Tiling rows = product.windows.empty()
                            ? Tiling({PointsOf(product.rows)}, height, Tiles::kHeight)
                            : Tiling(ExtentsOf(product.rows), kChunkWindows, 1);
    Tiling panels({1}, 1, 1);
    if (!IsAttention()) {
      Index most =
          knobs.chunk_sums / layout.width() /
          std::clamp(ir::Product(rows.sizes).range().max, knobs.chunk_rows / 2, kChunkWindows);
      if (!constant) most = Min(most, kTaskPanelElements / Max(layout.panel_size(), 1));
      // Where there are few tasks, each thread gets the same number.
      const Index others = PointsOf(product.batch) * (constant ? rows.count() : 1);
      const Index multiple = 1 + Clamp(knobs.tasks_per_thread * threads - others, 0, 1) *
                                     Min(others % threads, 1) * (threads - 1);
      const Index blocks =
          RoundUp(CeilDiv(layout.panel_count(), Max(most, 1)), is_small ? 1 : multiple);
      panels.extents = {layout.panel_count()};
      panels.sizes = {Max(CeilDiv(layout.panel_count(), blocks), 1)};
    }
    if (constant) return {rows, panels, rows.count()};
    const Index tasks = PointsOf(product.batch) * panels.count();
    const Index cheap = Min(CeilDiv(knobs.tasks_per_thread * threads / 2, tasks),
                            PointsOf(product.rows) / kRowsToRepayAnotherPacking);
    return {rows, panels, Min(Max(CeilDiv(threads, tasks), threads > 1 ? cheap : 1), rows.count())};
  }

  PanelLayout::Panels PanelsFor(const PanelLayout& layout, const Box& columns, Index most) {
    const Contraction& product = layout.product();
    const Index remaining = PointsOf(product.columns) - columns.starts[0] * layout.width();
    if (IsConstant(product)) {
      const Index first =
          Linearize(batch_, ExtentsOf(product.batch)) * layout.panel_count() + columns.starts[0];
      return {PackedOnce(layout), first * layout.panel_size(), columns.counts[0], remaining};
    }
    const PanelLayout::Panels panels{
        context_.NewBuffer("panels", layout.dtype(), {most * layout.panel_size()},
                           ir::Scope::kThread),
        0, columns.counts[0], remaining};
    each_task_.push_back(Declare(panels.buffer));
    Append(each_task_, layout.Pack(panels, columns.starts[0], batch_));
    return panels;
  }

  // A weight that several products read alike is packed for the first.
  const Buffer* PackedOnce(const PanelLayout& layout) {
    const Contraction& product = layout.product();
    std::vector<int> key = {product.right->serial, static_cast<int>(layout.plain_terms())};
    for (const Indices* axes : {&product.batch, &product.terms, &product.columns}) {
      for (const Index axis : *axes) key.push_back(axis.node()->serial);
    }
    const Buffer*& buffer = setting_.packed[key];
    if (!buffer) buffer = setting_.packings.emplace_back(layout.PackOnce()).buffer;
    return buffer;
  }

  const Buffer* NewScratch(const Definition& definition, const Indices& axes, Index pitch,
                           Index first) {
    const Buffer* buffer =
        context_.NewBuffer(definition.buffer->name + "_rows", definition.buffer->dtype,
                           {height_, pitch}, ir::Scope::kThread);
    each_task_.push_back(Declare(buffer));
    scratch_[definition.buffer] = {buffer, axes, first};
    return buffer;
  }

  Expr InScratch(Expr load, Index row) const {
    const auto found = scratch_.find(load->buffer);
    if (found == scratch_.end()) return {};
    const auto& [buffer, axes, first] = found->second;
    Index column;
    for (const Index axis : axes) column = column * axis.extent() + load.indices()[axis.id()];
    return ir::Load(buffer, std::array{row, column - first}, load.guard());
  }
  Expr Localize(Expr e, Index row) const {
    return ReplaceLoads(e, [&](Expr load) { return InScratch(load, row); });
  }

  // The stages between attention's two products, row by row.
  Block BetweenProducts(const Tiles& tiles, const Tiles::Chunk& chunk) {
    Kernel middle{kernel_.extents,
                  {kernel_.stages.begin() + 1, kernel_.stages.begin() + std::ptrdiff_t(last_)}};
    for (Stage& stage : middle.stages) {
      const Buffer* buffer = stage.definition->buffer;
      stage.stored = std::ranges::any_of(
          std::span(kernel_.stages).subspan(last_),
          [&](const Stage& later) { return later.definition->body.Reads(buffer); });
      Indices axes = AxesOf(context_, buffer->shape);
      std::erase_if(axes,
                    [&](Index axis) { return std::ranges::contains(stage.outer, axis.id()); });
      if (stage.stored)
        NewScratch(*stage.definition, axes, axes.empty() ? 1 : RoundUp(PointsOf(axes), 16) + 16, 0);
    }
    const Index row = context_.NewVar(chunk.rows.points());
    const Indices rows = tiles.RowPoint({chunk.rows.starts[0] + row});
    ir::Rewriter place([&](Expr e, ir::Rewriter& self) {
      return e.Is(Op::kLoad) && scratch_.contains(e->buffer)
                 ? InScratch(self.WithOperandsRewritten(e), row)
                 : Expr();
    });
    Block body = Lower(middle);
    auto next = std::pair(rows.begin(), batch_.cbegin());
    for (const int axis : parts_[0].stage->outer) {
      const bool is_row = std::ranges::contains(tiles.product().rows, axis, &Index::id);
      place.Replace(body[0].var, is_row ? *next.first++ : *next.second++);
      body = Block(std::move(body[0].body));
    }
    return ScheduleMap(context_, {row}, Rewrite(body, place), setting_.vector_bytes);
  }

  Block Epilogue(const Tiles& tiles, const Tiles::Chunk& chunk, const Box& panels) const {
    const Contraction& product = tiles.product();
    const Index first = panels.starts[0] * tiles.layout().width();
    const Index all = PointsOf(product.columns);
    const Index count = all % tiles.layout().width() == 0
                            ? panels.counts[0] * tiles.layout().width()
                            : Min(panels.counts[0] * tiles.layout().width(), all - first);
    // Where the columns are several axes, runs that stay within the last are free of divisions.
    const int64_t run =
        product.columns.size() > 1
            ? std::gcd(product.columns.back().extent().constant(), tiles.layout().width())
            : 1;
    const bool in_runs = run > 1 && all % run == 0;
    Indices vars = NewVars(context_, chunk.rows.counts);
    const Indices rows = vars;
    Index column = vars.emplace_back(context_.NewVar(in_runs ? count / run : count));
    if (in_runs) column = column * run + vars.emplace_back(context_.NewVar(run));
    return ScheduleMap(context_, vars, EpilogueAt(tiles, chunk.rows, rows, first, column),
                       setting_.vector_bytes);
  }

  Block PrefetchesAt(const Tiles& tiles, const Box& chunk, Index row, Index first,
                     Index column) const {
    const Indices at = NewVars(context_, {chunk.points(), 2});
    Block prefetches;
    for (const Expr access :
         Accesses(FlattenAccesses(EpilogueAt(tiles, chunk, {at[0]}, first, at[1])))) {
      const auto linear = AsLinear(access.offset(), at[1]);
      if (linear && linear->stride == 1 && access.Uses(at[0]) && !access->buffer->IsLocal() &&
          Collect(access, Op::kLoad).size() == 1)
        prefetches.push_back(Prefetch(FlatLoad(
            access->buffer, Substitute(access.operand(1), at, std::array{row, column}).AsIndex())));
    }
    return prefetches;
  }

  // At one point of a chunk whose columns start at `first`.
  Block EpilogueAt(const Tiles& tiles, const Box& chunk, const Indices& rows, Index first,
                   Index column) const {
    const Contraction& product = tiles.product();
    const Index row = Linearize(rows, chunk.counts);
    const Contraction::Point at{batch_, tiles.RowPoint(Sum(chunk.starts, rows)),
                                Delinearize(first + column, ExtentsOf(product.columns))};
    const Buffer* sums = scratch_.at(parts_.back().stage->definition->buffer).buffer;
    return hlir::EpilogueAt(kernel_, product, at, ir::Load(sums, std::array{row, column}),
                            [&](Expr load) { return InScratch(load, row); });
  }

  const Kernel& kernel_;
  ir::Context& context_;
  CpuSetting& setting_;
  size_t last_;
  bool is_turned_ = false;
  std::vector<Part> parts_;
  Indices batch_;
  Index height_;  // Of scratch.
  std::unordered_map<const Buffer*, Scratch> scratch_;
  Block each_task_;
};

}  // namespace

Variant ScheduleProductsForCpu(const Kernel& kernel, CpuSetting& setting) {
  return ProductScheduler(kernel, setting).Run();
}

}  // namespace tenfuse::hlir
