#include "hlir/cpu/loops.h"

#include <fmt/core.h>

#include <array>
#include <bit>

#include "hlir/contraction.h"
#include "hlir/cpu/vector_plan.h"
#include "hlir/schedule.h"
#include "ir/prover.h"
#include "ir/schedule.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Carries;
using ir::Expr;
using ir::Index;
using ir::Indices;
using ir::Stmt;

constexpr int kMaxInterleave = 4;
constexpr int64_t kMaxGroup = 8;
constexpr int kOnePassFactor = 4;  // Rows that are read once need not stay in the cache.
constexpr int kCostlyEnd = 12;
constexpr int64_t kCachedElements = 1 << 18;

bool Widens(const Stmt& loop) {
  return std::ranges::any_of(FixedAccumulations(loop), [](const Stmt& stmt) {
    return stmt.value.dtype() != stmt.target.dtype();
  });
}

// Vectors that go down a few dozen long rows make more streams than the processor follows.
void PrefetchAcross(Stmt& vectors, Index elements) {
  constexpr int64_t kBytesAhead = 128;
  for (Stmt& rows : vectors.body) {
    if (!rows.IsLoop() || IsShort(rows) || std::ranges::any_of(rows.body, &Stmt::IsLoop) ||
        ir::ProvesAtMost(elements * rows.extent(), kCachedElements))
      continue;
    for (const Expr access : Accesses(rows.body)) {
      const int64_t ahead = kBytesAhead / ByteSize(access.dtype());
      const auto along = AsLinear(access.offset(), vectors.var);
      const auto down = AsLinear(access.offset(), rows.var);
      if (!access->buffer->IsLocal() && along && down && along->stride == 1 &&
          Hint(down->stride) > 2.0 * static_cast<double>(ahead) &&
          Collect(access, ir::Op::kLoad).size() == 1)
        rows.body.push_back(Prefetch(FlatLoad(access->buffer, access.offset() + ahead)));
    }
  }
}

// The loops that stay inside a vector loop.
Block InnerLoops(const Block& block) {
  Block result;
  for (Stmt stmt : block) {
    const bool unroll = stmt.IsLoop() && IsShort(stmt);
    if (unroll) {
      // Terms are widened once, and not one by one.
      for (const Stmt& each : Widens(stmt) ? CacheAccumulators(stmt) : Block{stmt})
        Append(result, each.IsLoop() ? InnerLoops(Unroll(each)) : Block{each});
      continue;
    }
    stmt.body = InnerLoops(stmt.body);
    Append(result, stmt.IsLoop() ? CacheAccumulators(stmt) : Block{stmt});
  }
  return result;
}

// Whether four copies of the body would want more than 16 registers: for its accumulators and what
// its inner loops keep, or for a stencil's many loads, or to pick apart a strided one.
bool IsCrowded(const Stmt& loop) {
  constexpr size_t kMostKept = 3;
  constexpr size_t kMostLoads = 7;
  Indices inner;
  std::set<const ir::Node*> kept;
  ForEach(loop.body, [&](const Stmt& stmt) {
    if (stmt.IsLoop()) inner.push_back(stmt.var);
    if (stmt.Is(Stmt::Kind::kAccumulate)) kept.insert(stmt.target.node());
  });
  size_t loads = 0;
  for (const Expr access : Accesses(loop.body)) {
    if (!access.Uses(loop.var) || access->buffer->IsLocal()) continue;
    if (AsLinear(access.offset(), loop.var).value_or(ir::Linear{}).stride.constant() > 2)
      return true;
    ++loads;
    if (!inner.empty() && std::ranges::none_of(inner, [&](Index var) { return access.Uses(var); }))
      kept.insert(access.node());
  }
  return kept.size() > kMostKept || loads > kMostLoads;
}

// A body that has been unrolled holds independent chains already. A long one is left alone for
// the sake of compile time.
int Interleave(const Stmt& loop, bool unrolled, int vector_bytes) {
  const int cost = TotalCost(Expressions(loop.body));
  const int limit = unrolled ? 24 : 200;
  const bool fits = vector_bytes == 64 || !IsCrowded(loop);
  return cost <= limit && fits ? kMaxInterleave : cost <= 2 * limit ? 2 : 1;
}

// Cutting a row of a few vectors at its borders would leave little but scraps.
bool PrefersMasks(const Stmt& loop) {
  constexpr int64_t kElements = 32;
  return ir::ProvesAtMost(loop.extent(), kElements) &&
         std::ranges::all_of(Accesses(loop.body), [&](Expr access) {
           const auto linear = AsLinear(access.offset(), loop.var);
           return !access.guard().Uses(loop.var) ||
                  (linear && linear->stride == 1 && ByteSize(access.dtype()) >= 4);
         });
}

// The later passes over a row find it in the cache, which leaves memory idle. So one of them
// fetches what the first pass will read, `ahead` rows on.
void PrefetchRows(Stmt& rows, Index ahead) {
  const auto first = std::ranges::find_if(rows.body, &Stmt::IsLoop);
  Stmt* later = nullptr;
  for (auto pass = first + 1; pass != rows.body.end(); ++pass) {
    if (!pass->IsLoop() || pass->extent() != first->extent() || pass->body[0].IsLoop()) continue;

    if (!later || TotalCost(Expressions(pass->body)) >= TotalCost(Expressions(later->body)))
      later = &*pass;
  }
  if (!later || first->body[0].IsLoop()) return;
  std::vector<Expr> values;
  for (const Stmt& stmt : first->body) values.push_back(stmt.value);
  for (const Expr load : PostOrder(values)) {
    if (!load.Is(ir::Op::kLoad) || load->buffer->IsLocal() || !load.Uses(rows.var)) continue;
    const auto along = AsLinear(load.offset(), first->var);
    const auto down = along ? AsLinear(along->base, rows.var) : std::nullopt;
    if (!down || along->stride != 1 || !Collect(Expr(load.offset().node()), ir::Op::kLoad).empty())
      continue;
    later->body.push_back(
        Prefetch(FlatLoad(load->buffer, along->base + down->stride * ahead + later->var)));
  }
}

class LoopScheduler {
 public:
  LoopScheduler(ir::Context& context, int vector_bytes, const Knobs& knobs = {})
      : context_(context), vector_bytes_(vector_bytes), knobs_(knobs) {}

  ScheduledLoops Run(const Block& block) {
    const bool has_outer = block.size() == 1 && block[0].IsLoop();
    Nested nested = has_outer ? ScheduleNest(block[0], true) : Nested{{}, ScheduleBlock(block)};
    // The leading independent loops become the tasks.
    const auto serial = std::ranges::find_if(
        nested.loops, [](const Stmt& loop) { return loop.carries != Carries::kNothing; });
    const auto count = serial - nested.loops.begin();
    Stmt tasks = For(context_.NewVar(1), Carries::kNothing, Wrap(std::move(nested)));
    for (std::ptrdiff_t i = 0; i < count; ++i) tasks = i == 0 ? Stmt(tasks.body[0]) : Fuse(tasks);
    return {Parallelize(std::move(tasks)), std::move(choices_)};
  }

  Block ScheduleBlock(const Block& block) {
    Block result;
    for (const Stmt& stmt : block) {
      Append(result, stmt.IsLoop() ? Wrap(ScheduleNest(stmt, false)) : Block{stmt});
    }
    return result;
  }

 private:
  // Loops without their bodies, outermost first, and what they hold.
  struct Nested {
    std::vector<Stmt> loops;
    Block body;
  };

  static Block Wrap(Nested nested) {
    for (auto loop = nested.loops.rbegin(); loop != nested.loops.rend(); ++loop) {
      nested.body = {For(loop->var, loop->carries, std::move(nested.body))};
    }
    return std::move(nested.body);
  }

  // Moves the loop to `nested`, and returns the one inside it.
  static Stmt Enter(Nested& nested, const Stmt& loop) {
    nested.loops.push_back(For(loop.var, loop.carries, {}));
    return loop.body[0];
  }

  // Adds a loop over tiles to `nested`, unless one tile is enough, and returns a tile's loop.
  static Stmt EnterTile(Nested& nested, const Stmt& loop, Index size) {
    return ir::ProvesAtMost(loop.extent(), size) ? loop : Enter(nested, Split(loop, size));
  }

  static Stmt EnterTile(Nested& nested, const Stmt& loop, Index height, Index width) {
    Stmt rows = EnterTile(nested, loop, height);
    rows.body = {EnterTile(nested, rows.body[0], width)};
    return rows;
  }

  Nested ScheduleNest(const Stmt& loop, bool outermost) {
    const VectorPlan plan = PlanVectors(loop, vector_bytes_);
    const std::vector<const Stmt*> nest = PerfectNest(loop);
    Nested nested;
    if (!plan.vector) {
      Stmt rows = loop;
      while (rows.var != nest.back()->var) rows = Enter(nested, rows);
      nested.body = RowByRow(nested, rows);
      return nested;
    }

    Indices inside = plan.unrolled;
    inside.insert(inside.begin(), *plan.vector);
    if (plan.tiled) inside.insert(inside.begin(), *plan.tiled);
    Indices order;
    for (const Stmt* each : nest) {
      if (!std::ranges::contains(inside, each->var)) order.push_back(each->var);
    }
    order.append_range(inside);
    // What is left starts at the partner, or else at the loop around the vector loop, if any.
    Stmt rest = Reorder(loop, order);
    if (knobs_.prefetches != 0) {
      Stmt* vectors = &rest;
      while (vectors->var != *plan.vector) vectors = vectors->body.data();
      PrefetchAcross(*vectors, PointsOf(order));
    }
    while (rest.var != *plan.vector && rest.body[0].var != *plan.vector) rest = Enter(nested, rest);
    nested.body = plan.tiled ? Transposed(nested, rest, plan)
                             : AlongRows(nested, rest, plan, outermost ? TaskSize(nest, plan) : 0);
    return nested;
  }

  // `task_size` is 0 unless these loops are the ones that threads share.
  Block AlongRows(Nested& nested, Stmt loop, const VectorPlan& plan, int64_t task_size) {
    if (loop.var != plan.vector) {
      const Stmt& row = loop.body[0];
      const bool is_map = row.carries == Carries::kNothing;
      if (is_map && loop.carries == Carries::kAccumulation && PerfectNest(row).size() == 1) {
        // A few rows add up in registers before each trip to the accumulators in memory.
        const Stmt rows = Enter(nested, Split(loop, knobs_.rows_per_update));
        return Vectorized(Reorder(rows, std::array{rows.body[0].var, rows.var}), plan);
      }
      const Index group = Clamp(task_size / row.extent(), 1, 64);
      if (is_map && loop.carries == Carries::kNothing && group != 1 && group.IsSize()) {
        // Finding its place costs a task some divisions, so short rows go several to a task.
        Stmt rows = EnterTile(nested, loop, group, task_size);
        rows.body = Vectorized(rows.body[0], plan);
        return {rows};
      }
      loop = Enter(nested, loop);
    }
    if (task_size > 0 && loop.carries == Carries::kNothing)
      loop = EnterTile(nested, loop, task_size);
    return Vectorized(loop, plan);
  }

  // Each pass over a row waits for the last one's result. So short rows go through each pass in
  // groups, where the processor overlaps them.
  Block RowByRow(Nested& nested, Stmt rows) {
    Index length = 1;
    int passes = 0;
    for (const Stmt& stmt : rows.body) {
      if (!stmt.IsLoop()) continue;
      Index trips = 1;
      for (const Stmt* each : PerfectNest(stmt)) trips = trips * each->extent();
      length = Max(length, trips);
      ++passes;
    }
    // What follows the last pass is worth a vector across the rows, if it is costly.
    const auto last = std::ranges::find_last_if(rows.body, &Stmt::IsLoop);
    const bool has_costly_end =
        !last.empty() && TotalCost(Expressions(Block(last.begin() + 1, last.end()))) >= kCostlyEnd;
    const Index group =
        (passes > 1 || has_costly_end) && length.IsSize()
            ? Clamp(knobs_.group_elements * (passes > 1 ? 1 : kOnePassFactor) / length, 1,
                    kMaxGroup)
            : 1;
    Index elements = rows.extent() * length;
    for (const Stmt& outer : nested.loops) elements = elements * outer.extent();
    if (passes > 1 && knobs_.prefetches != 0 && !ir::ProvesAtMost(elements, kCachedElements))
      PrefetchRows(rows, group);
    if (group == 1) {
      nested.loops.push_back(For(rows.var, rows.carries, {}));
      return ScheduleBlock(rows.body);
    }
    Block block;
    for (Stmt& pass : Distribute(Enter(nested, Split(rows, group)), group, has_costly_end)) {
      const bool is_end = pass.IsLoop() && std::ranges::none_of(pass.body, &Stmt::IsLoop);
      if (!is_end) pass.body = ScheduleBlock(pass.body);
      Append(block, is_end ? ScheduleBlock({pass}) : Block{pass});
    }
    return block;
  }

  // Iterations of the vector loop in one task.
  int64_t TaskSize(const std::vector<const Stmt*>& nest, const VectorPlan& plan) const {
    double cycles = plan.cost;
    for (const Stmt* each : nest) {
      if (!std::ranges::contains(plan.unrolled, each->var))
        cycles /= std::max(Hint(each->extent()), 1.0);
    }
    const double size = std::max(static_cast<double>(knobs_.task_cycles) / std::max(cycles, 1e-2),
                                 1.0 * plan.lanes * kMaxInterleave);
    return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
  }

  // Blocks that fit the cache, and within them strips whose rows are unrolled.
  Block Transposed(Nested& nested, const Stmt& partner, const VectorPlan& plan) {
    const int strip = TotalCost(Expressions(partner.body)) <= 32 ? std::max(plan.lanes, 8) : 4;
    const Stmt rows = EnterTile(nested, partner, knobs_.tile_height, knobs_.tile_width);
    const Index width = rows.body[0].extent();
    // A tile narrower than a vector goes the plain way, which spares the strips their masks.
    const Index strip_count = rows.extent() / strip * Clamp(width - plan.lanes + 1, 0, 1);
    Stmt strips = For(context_.NewVar(strip_count), rows.carries, {});
    Stmt one_strip = Restrict(rows, strips.var * strip, strip);
    one_strip.body = {Restrict(one_strip.body[0], 0, Max(width, plan.lanes))};
    strips.body =
        Vectorized(Reorder(one_strip, std::array{one_strip.body[0].var, one_strip.var}), plan);
    Stmt leftover = Restrict(rows, strip_count * strip, rows.extent() - strip_count * strip);
    leftover.body = Vectorize(leftover.body[0], plan.lanes, 1);
    return {strips, leftover};
  }

  Block Vectorized(Stmt loop, const VectorPlan& plan) {
    const bool across = std::ranges::any_of(loop.body, &Stmt::IsLoop);
    bool unrolled = false;
    ForEach(loop.body, [&](const Stmt& stmt) { unrolled |= stmt.IsLoop() && IsShort(stmt); });
    loop.body = InnerLoops(loop.body);
    const auto finish = [&](const Stmt& piece) {
      const int interleave = plan.tiled || !plan.unrolled.empty() || plan.is_strided
                                 ? 1
                                 : std::min(Interleave(piece, unrolled, vector_bytes_),
                                            static_cast<int>(knobs_.interleave));
      const char* family = piece.carries == Carries::kAccumulation ? "reduction along vectors"
                           : plan.tiled || !plan.unrolled.empty()  ? "transpose in registers"
                           : across                                ? "vectors across rows"
                                                                   : "map";
      choices_.insert(fmt::format("{} ({} x {} lanes)", family, interleave, plan.lanes));
      return Vectorize(piece, plan.lanes, interleave);
    };
    return PrefersMasks(loop) ? finish(loop) : Partition(loop, finish);
  }

  ir::Context& context_;
  int vector_bytes_;
  Knobs knobs_;
  std::set<std::string> choices_;
};

}  // namespace

ScheduledLoops ScheduleLoops(ir::Context& context, const Block& block, int vector_bytes,
                             const Knobs& knobs) {
  return LoopScheduler(context, vector_bytes, knobs).Run(block);
}

Block ScheduleMap(ir::Context& context, const Indices& vars, Block body, int vector_bytes) {
  return LoopScheduler(context, vector_bytes)
      .ScheduleBlock(Canonical(Nest(vars, Carries::kNothing, std::move(body))));
}

}  // namespace tenfuse::hlir
