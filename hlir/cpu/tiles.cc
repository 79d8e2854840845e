#include "hlir/cpu/tiles.h"

#include <array>

#include "hlir/cpu/loops.h"
#include "hlir/schedule.h"
#include "ir/prover.h"
#include "ir/schedule.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Carries;
using ir::Stmt;

constexpr int64_t kBlocksPerSum = 64;
constexpr int64_t kCacheLine = 64;
constexpr int64_t kUsualStrips = 4;  // The true count would cost each term a multiplication.
constexpr int64_t kManyRows = 256;
constexpr int64_t kResultsInCache = 1 << 17;

}  // namespace

// One panel's block of terms.
struct Tiles::Pass {
  Indices terms;
  Left left;
  const Buffer* starts;
  const Buffer* right;
  Index right_start;
  Index ahead;  // Where the next pass starts.
  const Buffer* sums;
  Index column;
  Expr is_first;
};

Tiles::Tiles(PanelLayout layout, const Indices& batch, int vector_bytes)
    : layout_(std::move(layout)),
      product_(layout_.product()),
      context_(product_.left.context()),
      vector_bytes_(vector_bytes) {
  for (Expr* left : {&product_.left, &product_.left_by_cells})
    *left = Substitute(*left, product_.batch, batch);
}

Indices Tiles::RowPoint(const Indices& rows) const {
  return product_.windows.empty() ? Delinearize(rows[0], ExtentsOf(product_.rows)) : rows;
}

std::optional<Tiles::Left> Tiles::InPlace(const Chunk& chunk, Index row, const Indices& terms,
                                          const Box& block) const {
  if (!product_.windows.empty() || !product_.left.Is(Op::kLoad) ||
      !product_.left.guard().IsConstant(1) || Collect(product_.left, Op::kLoad).size() > 1 ||
      !IsContiguousAlong(product_.left, product_.terms)) {
    return {};
  }
  const Expr load = Flatten(chunk.localize(
      Substitute(product_.left, product_.rows, RowPoint({chunk.rows.starts[0] + row})), row));
  const auto at = [&](const Indices& point) {
    return Substitute(load, product_.terms, point).offset();
  };
  const Index start = at(Indices(terms.size(), 0));
  const Index offset = at(Sum(block.starts, terms)) - start;
  if (offset.Uses(row) || !Collect(load, Op::kCheck).empty()) return {};
  const auto by_row = AsLinear(start, row);
  return Left{
      load->buffer, start, offset, {}, by_row && !load->buffer->IsLocal() ? by_row->stride : 0};
}

// The block's part of the left factor is computed into scratch, once for each cell of its windows.
Tiles::Left Tiles::Staged(const Chunk& chunk, Index row, const Indices& terms,
                          const Box& block) const {
  Indices shape;
  Indices vars;
  Indices by_row = Delinearize(row, chunk.rows.counts);
  Indices by_term(by_row.size());
  ir::Rewriter place;
  for (size_t i = 0; i < by_row.size(); ++i) {
    const auto window = std::ranges::find(product_.windows, product_.rows[i], &Window::row);
    if (window == product_.windows.end()) {
      shape.push_back(chunk.sizes[i]);
      vars.push_back(context_.NewVar(chunk.rows.counts[i]));
      continue;
    }
    const size_t k = std::ranges::find(product_.terms, window->term) - product_.terms.begin();
    const auto cell = [&](Index along, Index within) {
      return along * window->stride + within * window->dilation;
    };
    shape.push_back(cell(chunk.sizes[i] - 1, layout_.blocks().sizes[k] - 1) + 1);
    vars.push_back(context_.NewVar(cell(chunk.rows.counts[i] - 1, block.counts[k] - 1) + 1));
    place.Replace(window->cell, cell(chunk.rows.starts[i], block.starts[k]) + vars[i]);
    by_row[i] = cell(by_row[i], 0);
    by_term[i] = cell(0, terms[k]);
  }
  const Indices point = RowPoint(Sum(chunk.rows.starts, vars));
  for (size_t i = 0; i < point.size(); ++i) place.Replace(product_.rows[i], point[i]);
  const Index first_row = vars[0];
  for (size_t k = 0; k < layout_.plain_terms(); ++k) {
    shape.push_back(layout_.blocks().sizes[k]);
    place.Replace(product_.terms[k],
                  block.starts[k] + vars.emplace_back(context_.NewVar(block.counts[k])));
    by_row.emplace_back(0);
    by_term.push_back(terms[k]);
  }
  // A factor whose rows are neighbours is copied as it lies, and not turned over.
  if (product_.windows.empty() && IsContiguousAlong(product_.left, product_.rows)) {
    for (Indices* each : {&shape, &vars, &by_row, &by_term})
      std::ranges::rotate(*each, each->begin() + 1);
  }
  const Buffer* staged =
      context_.NewBuffer("left", product_.left.dtype(), shape, ir::Scope::kThread);
  Block fill = {Declare(staged)};
  Append(fill, ScheduleMap(context_, vars,
                           {Store(ir::Load(staged, vars),
                                  chunk.localize(place(product_.left_by_cells), first_row))},
                           vector_bytes_));
  return {staged, Linearize(by_row, shape), Linearize(by_term, shape), std::move(fill)};
}

Block Tiles::Tile(const Pass& pass, Index strip, int64_t height, int64_t width, Ahead ahead) const {
  const DType dtype = pass.sums->dtype;
  const Buffer* tile = context_.NewBuffer("tile", dtype, {height * width}, ir::Scope::kThread);
  // In the processor's own vectors: LLVM would split wider ones in an order that spills.
  const Index lane = context_.NewVar(vector_bytes_ / ByteSize(dtype));
  const int lanes = static_cast<int>(lane.extent().constant());
  const auto each_sum = [&](const std::function<Stmt(Index, Index, Expr)>& statement) {
    Block all;
    for (int64_t i = 0; i < height * width; i += lanes)
      all.push_back(
          statement(strip * kHeight + i / width, i % width + lane, FlatLoad(tile, i + lane)));
    return VectorFor(lane, lanes, std::move(all));
  };
  const Index right = pass.right_start + layout_.PlaceInBlock(pass.terms) * layout_.width();
  Block step = {each_sum([&](Index row, Index column, Expr sum) {
    const Expr left =
        FlatLoad(pass.left.buffer, FlatLoad(pass.starts, row).AsIndex() + pass.left.offset);
    return Accumulate(Op::kAdd, sum, left * Cast(FlatLoad(pass.right, right + column), dtype));
  })};
  const Index term = layout_.PlaceInBlock(pass.terms);
  if (ahead == Ahead::kRight) {
    // While the strips take turns with one panel, each fetches its share of the next.
    const int64_t share = std::max<int64_t>(layout_.width() / kUsualStrips, 1);
    step.push_back(
        Prefetch(FlatLoad(pass.right, pass.ahead + (strip * layout_.block_size() + term) * share)));
  } else if (ahead == Ahead::kLeft) {
    // The next strip's rows, in turn.
    step.push_back(Prefetch(
        FlatLoad(pass.left.buffer, FlatLoad(pass.starts, strip * kHeight).AsIndex() +
                                       pass.left.offset + (kHeight + term % 8) * pass.left.pitch)));
  }
  Block loops =
      Canonical(Nest(layout_.InLoopOrder(pass.terms), Carries::kAccumulation, std::move(step)));
  Block body = {Declare(tile),
                each_sum([&](Index, Index, Expr sum) { return Store(sum, Like(sum, 0)); })};
  Append(body, std::move(loops));
  for (const bool first : {true, false}) {
    body.push_back(If(
        first ? pass.is_first : ~pass.is_first, {each_sum([&](Index row, Index column, Expr sum) {
          const Expr result = ir::Load(pass.sums, std::array{row, pass.column + column});
          return first ? Store(result, sum) : Accumulate(Op::kAdd, result, sum);
        })}));
  }
  return body;
}

// With a single panel, rows are used up so fast that their prefetches cannot come all at once.
Expr Tiles::StreamsLeft(const Left& left) const {
  const Index columns = PointsOf(product_.columns);
  const bool may = left.pitch != 0 && ir::ProvesAtMost(kManyRows, PointsOf(product_.rows));
  return NonNegative(context_, may ? layout_.width() - columns : -1);
}

// `columns` are those from the panel's first on.
Block Tiles::WholeStrip(const Pass& pass, Index strip, Index columns) const {
  const Expr streams = StreamsLeft(pass.left);
  const bool is_far = !pass.right->IsLocal() && !layout_.StaysInCache();
  Block choices;
  const auto add = [&](Expr when, int64_t width, Ahead ahead) {
    if (!when.IsConstant(0)) choices.push_back(If(when, Tile(pass, strip, kHeight, width, ahead)));
  };
  Expr wider = True(context_);
  for (const int64_t width : layout_.NarrowTiles()) {
    add(wider & NonNegative(context_, width - columns), width,
        streams.IsConstant(0) ? Ahead::kNothing : Ahead::kLeft);
    wider = IsLess(context_, width, columns);
  }
  add(wider & streams, layout_.width(), Ahead::kLeft);
  add(wider & ~streams, layout_.width(), is_far ? Ahead::kRight : Ahead::kNothing);
  return choices;
}

// Memory would be idle while the tiles run, so each fetches a share of what comes next. The tiles
// go down the columns, but memory is faster along the rows.
Block Tiles::Prefetches(const Chunk& chunk, const Pass& pass, Index strip, Index panel,
                        Index block) const {
  const int64_t line = kCacheLine / ByteSize(product_.left.dtype());
  const Index tile = panel * strip.extent() + strip;
  const Index is_last = Max(block + 2 - block.extent(), 0);
  const Index rows = chunk.rows.points();

  const Index lines = CeilDiv(panel.extent() * layout_.width(), line);
  const Index step = context_.NewVar(ir::CeilDiv(kHeight * layout_.width(), line));
  const Index first = tile * step.extent();
  const Stmt epilogue =
      For(step, Carries::kNothing,
          chunk.prefetch(Min(first / lines, rows), (first % lines + step) * line));
  Block result = {If(IsLess(context_, 0, is_last), Unroll(epilogue))};

  if (pass.left.pitch != 0 && layout_.StaysInCache() && !StreamsLeft(pass.left).IsConstant(1)) {
    const Index per_row = CeilDiv(layout_.block_size(), line);
    const Index each = context_.NewVar(CeilDiv(kHeight * per_row, panel.extent()));
    const Index at = tile * each.extent() + each;
    const Index next = FlatLoad(pass.starts, 0).AsIndex() +
                       (block + 1) * layout_.block_size() * (1 - is_last) +
                       is_last * rows * pass.left.pitch;
    result.push_back(
        For(each, Carries::kNothing,
            {Prefetch(FlatLoad(pass.left.buffer,
                               next + at / per_row * pass.left.pitch + at % per_row * line))}));
  }
  const Index results =
      PointsOf(product_.batch) * PointsOf(product_.rows) * PointsOf(product_.columns);
  return {If(IsLess(context_, kResultsInCache, results), std::move(result))};
}

// float32 sums of very many blocks go on in float64.
Block Tiles::InBlocks(Index block, Block body, const Buffer* sums) const {
  const Index spills = Clamp(block.extent() - kBlocksPerSum, 0, 1);
  if (sums->dtype != DType::kFloat32 || spills == 0)
    return {For(block, Carries::kUnknown, std::move(body))};
  const Index size = ir::Product(sums->shape);
  const Buffer* wide =
      context_.NewBuffer("long_sums", DType::kFloat64, {size * spills}, ir::Scope::kThread);
  const Index i = context_.NewVar(size);
  const Expr total = Cast(FlatLoad(sums, i), DType::kFloat64) +
                     Select(IsLess(context_, block, kBlocksPerSum),
                            ir::Constant(context_, DType::kFloat64, 0), FlatLoad(wide, i));
  const Stmt add = For(i, Carries::kNothing,
                       {Store(FlatLoad(wide, i), total),
                        Store(FlatLoad(sums, i), Cast(FlatLoad(wide, i), DType::kFloat32))});
  const Expr ends_sum =
      NonNegative(context_, Max(block % kBlocksPerSum - kBlocksPerSum, block - block.extent()) + 1);
  body.push_back(If(ends_sum & IsLess(context_, 0, spills), Vectorize(add, 4, 1)));
  return {Declare(wide), For(block, Carries::kUnknown, std::move(body))};
}

Block Tiles::Multiply(const Chunk& chunk, const PanelLayout::Panels& right,
                      const Buffer* sums) const {
  const Index number = context_.NewVar(Max(layout_.blocks().count(), 1));
  Box block = layout_.blocks().At(number);
  // With no terms at all, one empty block leaves zeros.
  if (block.counts.size() > 1) block.counts[0] = block.counts[0] * Min(layout_.blocks().count(), 1);
  const Indices terms = NewVars(context_, block.counts);
  const Index rows = chunk.rows.points();
  const Index row = context_.NewVar(rows);
  std::optional<Left> left = InPlace(chunk, row, terms, block);
  if (!left) left = Staged(chunk, row, terms, block);

  // A table spares the tiles all divisions. The rows that pad the last tile repeat its first.
  const Buffer* starts =
      context_.NewBuffer("starts", DType::kInt64, {sums->shape[0] + 1}, ir::Scope::kThread);
  Block result = {
      Declare(starts),
      For(row, Carries::kNothing, {Store(FlatLoad(starts, row), Expr(context_, left->row_start))}),
      Store(FlatLoad(starts, rows), FlatLoad(starts, 0))};

  const Index panel = context_.NewVar(right.count);
  const Index start =
      right.base + panel * layout_.panel_size() + number * layout_.block_size() * layout_.width();
  const Index strips = (rows + 1) / kHeight;
  const Pass pass{
      terms,
      *left,
      starts,
      right.buffer,
      start,
      start + layout_.panel_size(),
      sums,
      panel * layout_.width(),
      NonNegative(context_, -(sums->dtype == DType::kFloat32 ? number % kBlocksPerSum : number))};
  const Index strip = context_.NewVar(strips);
  Block whole = Prefetches(chunk, pass, strip, panel, number);
  Append(whole, WholeStrip(pass, strip, right.columns - panel * layout_.width()));
  Block tiles = {For(strip, Carries::kNothing, std::move(whole))};
  const Index rest = rows - strips * kHeight;
  for (const int64_t height : {1, 2, 4}) {
    const Expr needed = IsLess(context_, height / 2, rest) & NonNegative(context_, height - rest);
    if (!needed.IsConstant(0))
      tiles.push_back(If(needed, Tile(pass, strips, height, layout_.width(), Ahead::kNothing)));
  }
  Block body = std::move(left->fill);
  body.push_back(For(panel, Carries::kNothing, std::move(tiles)));
  Append(result, InBlocks(number, std::move(body), sums));
  return result;
}

}  // namespace tenfuse::hlir
