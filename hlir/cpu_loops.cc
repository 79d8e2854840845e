#include "hlir/cpu_loops.h"

#include <fmt/core.h>

#include <array>
#include <bit>

#include "hlir/vector_plan.h"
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

int Knob(const char* name, int value) {
  const char* s = getenv(name);
  return s ? atoi(s) : value;
}
constexpr double kCyclesPerTask = 2048;
constexpr int kMaxInterleave = 4;

Block Coalesced(const Block& block) {
  Block result;
  for (Stmt stmt : block) {
    stmt.body = Coalesced(stmt.body);
    if (stmt.IsLoop() && stmt.extent() == 1) {
      Append(result, Unroll(stmt));
      continue;
    }
    const bool pair =
        stmt.IsLoop() && PerfectNest(stmt).size() > 1 && !stmt.body[0].extent().Uses(stmt.var);
    result.push_back(pair ? Coalesce(stmt).value_or(stmt) : stmt);
  }
  return result;
}

// The loops that stay inside a vector loop.
Block InnerLoops(const Block& block) {
  Block result;
  for (Stmt stmt : block) {
    const bool unroll = stmt.IsLoop() && IsShort(stmt);
    if (unroll) {
      Append(result, InnerLoops(Unroll(stmt)));
      continue;
    }
    stmt.body = InnerLoops(stmt.body);
    Append(result, stmt.IsLoop() ? CacheAccumulators(stmt) : Block{stmt});
  }
  return result;
}

// Cheap bodies are bound by latency and loop overhead; long ones by registers.
int Interleave(const Stmt& loop) {
  const int cost = TotalCost(Expressions(loop.body));
  return cost <= Knob("K4", 24) ? kMaxInterleave : cost <= Knob("K2", 64) ? 2 : 1;
}

class LoopScheduler {
 public:
  LoopScheduler(ir::Context& context, int vector_bytes)
      : context_(context), vector_bytes_(vector_bytes) {}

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

  Block ScheduleBlock(const Block& block) {
    Block result;
    for (const Stmt& stmt : block) {
      Append(result, stmt.IsLoop() ? Wrap(ScheduleNest(stmt, false)) : Block{stmt});
    }
    return result;
  }

  Nested ScheduleNest(const Stmt& loop, bool outermost) {
    const VectorPlan plan = PlanVectors(loop, vector_bytes_);
    const std::vector<const Stmt*> nest = PerfectNest(loop);
    Nested nested;
    if (!plan.vector) {
      for (const Stmt* each : nest) nested.loops.push_back(For(each->var, each->carries, {}));
      nested.body = ScheduleBlock(nest.back()->body);
      return nested;
    }

    Indices inside = plan.unrolled;
    inside.insert(inside.begin(), *plan.vector);
    if (plan.tiled) inside.insert(inside.begin(), *plan.tiled);
    Indices order;
    for (const Stmt* each : nest) {
      if (std::ranges::count(inside, each->var) == 0) order.push_back(each->var);
    }
    order.insert(order.end(), inside.begin(), inside.end());
    Stmt rest = Reorder(loop, order);
    while (rest.var != inside[0]) rest = Enter(nested, rest);

    if (plan.tiled) {
      nested.body = Transposed(nested, rest, plan);
      return nested;
    }
    if (outermost && rest.carries == Carries::kNothing) {
      const int64_t tile = TaskSize(nest, plan);
      if (!ir::ProvesAtMost(rest.extent(), tile)) rest = Enter(nested, Split(rest, tile));
    }
    nested.body = Vectorized(rest, plan);
    return nested;
  }

  // Iterations of the vector loop in one task.
  static int64_t TaskSize(const std::vector<const Stmt*>& nest, const VectorPlan& plan) {
    double cycles = plan.cost;
    for (const Stmt* each : nest) {
      if (std::ranges::count(plan.unrolled, each->var) == 0)
        cycles /= std::max(Hint(each->extent()), 1.0);
    }
    const double size =
        std::max(kCyclesPerTask / std::max(cycles, 1e-2), 1.0 * plan.lanes * kMaxInterleave);
    return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
  }

  // Blocks that fit the cache, and within them strips whose rows are unrolled.
  Block Transposed(Nested& nested, const Stmt& partner, const VectorPlan& plan) {
    const int strip = Knob("STRIP", TotalCost(Expressions(partner.body)) <= 32 ? 8 : 4);
    Stmt rows = Enter(nested, Split(partner, Knob("BI", 64)));
    rows.body = {Enter(nested, Split(rows.body[0], Knob("BJ", 256)))};
    const Index whole = rows.extent() - rows.extent() % strip;
    Stmt strips = For(context_.NewVar(rows.extent() / strip), rows.carries, {});
    const Stmt one_strip = Restrict(rows, strips.var * strip, strip);
    strips.body =
        Vectorized(Reorder(one_strip, std::array{one_strip.body[0].var, one_strip.var}), plan);
    if (rows.extent() % strip == 0) return {strips};
    Stmt leftover = Restrict(rows, whole, rows.extent() % strip);
    leftover.body = Vectorize(leftover.body[0], plan.lanes, 1);
    return {strips, leftover};
  }

  Block Vectorized(Stmt loop, const VectorPlan& plan) {
    const bool across = std::ranges::any_of(loop.body, &Stmt::IsLoop);
    loop.body = InnerLoops(loop.body);
    return Partition(loop, [&](const Stmt& piece) {
      const int interleave = plan.tiled || !plan.unrolled.empty() ? 1 : Interleave(piece);
      const char* family = piece.carries == Carries::kAccumulation ? "reduction along vectors"
                           : plan.tiled || !plan.unrolled.empty()  ? "transpose in registers"
                           : across                                ? "vectors across rows"
                                                                   : "map";
      choices_.insert(fmt::format("{} ({} x {} lanes)", family, interleave, plan.lanes));
      return Vectorize(piece, plan.lanes, interleave);
    });
  }

  ir::Context& context_;
  int vector_bytes_;
  std::set<std::string> choices_;
};

}  // namespace

Block Canonical(const Block& block) { return Coalesced(FlattenAccesses(block)); }

ScheduledLoops ScheduleLoops(ir::Context& context, const Block& block, int vector_bytes) {
  return LoopScheduler(context, vector_bytes).Run(block);
}

}  // namespace tenfuse::hlir
