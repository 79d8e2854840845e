#include "hlir/gpu/teams.h"

#include <fmt/core.h>

#include <map>

#include "hlir/gpu/team_plan.h"
#include "ir/print.h"
#include "ir/schedule.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Stmt;

constexpr int64_t kBlocksWithScratch = 512;

bool IsScalar(const Buffer* local) { return ir::Product(local->shape) == 1; }

// A row's locals end up in three ways. A scalar is repeated in each thread. An array that is in
// step is spread over the threads' registers, if it fits. Any other is scratch in global memory.
class Teams {
 public:
  Teams(ir::Context& context, const Sweep& rows, Assumptions& assumptions)
      : context_(context),
        assumptions_(assumptions),
        rows_{rows.vars, MarkSweeps(rows.body)},
        plan_(PlanTeams(rows_, assumptions)) {
    if (!plan_.resident) rows_.body = Recompute(rows_.body);
  }

  Launch Run() {
    const std::set<const Buffer*> in_registers =
        plan_.resident ? InStepLocals(rows_.body) : std::set<const Buffer*>();
    std::vector<const Buffer*> in_scratch;
    ForEach(rows_.body, [&](const Stmt& stmt) {
      if (stmt.buffer && !IsScalar(stmt.buffer) && !in_registers.contains(stmt.buffer))
        in_scratch.push_back(stmt.buffer);
    });

    // Teams side by side share their barriers, so they must agree on every loop's extent.
    Sweep shared;
    Sweep own;
    for (const Index var : rows_.vars)
      (plan_.by_columns && SetsAnExtent(var) ? shared : own).vars.push_back(var);
    const Index groups = CeilDiv(own.Count(), plan_.teams_per_block);
    const Index tasks = shared.Count() * groups;
    const Grid grid(context_, tasks,
                    in_scratch.empty() ? MostBlocks(tasks, assumptions_) : kBlocksWithScratch,
                    plan_.by_columns ? plan_.teams_per_block : plan_.team_size,
                    plan_.by_columns ? plan_.team_size : plan_.teams_per_block);
    member_ = plan_.by_columns ? grid.y() : grid.x();
    const Index team = plan_.by_columns ? grid.x() : grid.y();

    Index slots = grid.block().extent() * team.extent();
    if (!plan_.by_columns) slots = Min(slots, own.Count());
    const Block row =
        WithHomes(in_registers, in_scratch, grid.block() * team.extent() + team, slots);

    Index position =
        (shared.vars.empty() ? grid.task() : grid.task() % groups) * team.extent() + team;
    // For the same reason, a column past the end repeats the last one.
    const bool even = own.Count() % team.extent() == 0;
    if (plan_.by_columns && !even) position = Min(position, own.Count() - 1);
    ir::Rewriter place;
    for (const auto& [sweep, at] :
         {std::pair(&shared, grid.task() / groups), std::pair(&own, position)}) {
      const Indices point = Delinearize(at, sweep->Extents());
      for (size_t i = 0; i < point.size(); ++i) place.Replace(sweep->vars[i], point[i]);
    }
    Block body = Rewrite(Spread(row), place);
    if (!plan_.by_columns && !even)
      body = {If(IsLess(context_, position, own.Count()), std::move(body))};
    return {grid.Launch(std::move(body)), Summary(), std::move(scratch_)};
  }

 private:
  bool SetsAnExtent(Index var) const {
    bool sets = false;
    ForEach(rows_.body,
            [&](const Stmt& stmt) { sets |= stmt.IsLoop() && stmt.extent().Uses(var); });
    return sets;
  }

  Block WithHomes(const std::set<const Buffer*>& in_registers,
                  const std::vector<const Buffer*>& in_scratch, Index slot, Index slots) {
    for (const Buffer* local : in_scratch) {
      homes_[local] = scratch_.emplace_back(
          context_.NewBuffer(local->name, local->dtype, {slots * ir::Product(local->shape)}));
    }
    ir::Rewriter rewrite([&](Expr e, ir::Rewriter& self) {
      if (!e.Is(Op::kLoad) || !e->buffer->IsLocal() || IsScalar(e->buffer)) return Expr();
      const Index size = ir::Product(e->buffer->shape);
      if (!in_registers.contains(e->buffer)) {
        return FlatLoad(homes_[e->buffer], slot * size + self(e.offset()), self(e.guard()));
      }
      const Share share = ShareOf(size);
      const Buffer*& home = homes_[e->buffer];
      if (!home)
        home = context_.NewBuffer(e->buffer->name, e.dtype(),
                                  {share.trip.extent() * share.lane.extent()}, ir::Scope::kThread);
      return FlatLoad(home, share.Register());
    });
    return Rewrite(rows_.body, rewrite);
  }

  // Sweeps of one length give each element to the same thread.
  Share ShareOf(Index count, Index round = 0) const {
    const TeamPlan::Packing& packing = plan_.PackingOf(count);
    return {packing.trip, packing.lane,
            (round * packing.trip.extent() + packing.trip) * plan_.team_size + member_};
  }

  bool WritesScratch(const Block& block) const {
    bool writes = false;
    ForEach(block, [&](const Stmt& stmt) {
      writes |= stmt.target && std::ranges::contains(scratch_, stmt.target->buffer);
    });
    return writes;
  }

  Block Spread(const Block& block) {
    Block result;
    Loaded loaded;
    for (Stmt stmt : block) {
      const bool fenced = (IsSweep(stmt) || stmt.Writes()) && WritesScratch({stmt});
      if (fenced && (result.empty() || !result.back().Is(Stmt::Kind::kBarrier)))
        result.push_back(Barrier(member_));
      if (IsSweep(stmt)) {
        Append(result, Spread(SweepAt(stmt), loaded));
      } else if (stmt.Writes()) {
        result.push_back(Once(std::move(stmt)));
      } else if (stmt.IsLoop()) {
        result.push_back(For(stmt.var, stmt.carries, Spread(stmt.body)));
      } else {
        const Buffer* home = homes_.contains(stmt.buffer) ? homes_[stmt.buffer] : stmt.buffer;
        if (home->IsLocal()) result.push_back(Declare(home));
      }
      if (fenced) result.push_back(Barrier(member_));
    }
    return result;
  }

  Stmt Once(Stmt write) const {
    return write.target->buffer->IsLocal() ? write
                                           : If(IsLess(context_, member_, 1), {std::move(write)});
  }

  Block Spread(Sweep sweep, Loaded& loaded) {
    const TeamPlan::Packing& packing = plan_.PackingOf(sweep.Count());
    const Index per_round = plan_.team_size * packing.trip.extent() * packing.lane.extent();
    const Index round = context_.NewVar(packing.one_round ? 1 : CeilDiv(sweep.Count(), per_round));

    // What all iterations accumulate into, each thread accumulates on its own.
    const bool few_terms = packing.one_round && std::ranges::all_of(sweep.body, &Stmt::Writes);
    Block block;
    Block ends;
    ir::Rewriter redirect;
    for (const Stmt& stmt :
         FixedAccumulations(Nest(sweep.vars, ir::Carries::kAccumulation, sweep.body)[0])) {
      if (stmt.target.Uses(packing.trip)) continue;  // An array in registers.
      const DType dtype = (few_terms ? stmt.value : stmt.target).dtype();
      const Buffer* buffer =
          context_.NewBuffer(stmt.target->buffer->name + "_part", dtype, {}, ir::Scope::kThread);
      const Expr part = FlatLoad(buffer, 0);
      redirect.Replace(stmt.target, part);
      Append(block, {Declare(buffer),
                     Store(part, FromBits(context_, dtype, IdentityOf(stmt.combine, dtype)))});
      Append(ends, {CombineAcross(member_, stmt.combine, part),
                    Once(Accumulate(stmt.combine, stmt.target, part))});
    }
    sweep.body = Rewrite(sweep.body, redirect);

    Loaded this_round;
    Block packs = TakePacks(sweep, ShareOf(sweep.Count(), packing.one_round ? 0 : round),
                            assumptions_, plan_.resident ? loaded : this_round);
    Append(block, packing.one_round
                      ? std::move(packs)
                      : Block{For(round, ir::Carries::kAccumulation, std::move(packs))});
    Append(block, std::move(ends));
    return block;
  }

  std::string Summary() const {
    const Index size = plan_.team_size;
    const int64_t lanes =
        plan_.packings.empty() ? 1 : plan_.packings.front().lane.extent().constant();
    return fmt::format(
        "{} {} to a {}, in packs of {}{}{}",
        size.IsConstant() ? ToString(size) : fmt::format("up to {}", size.range().max),
        size == 1 ? "thread" : "threads", plan_.by_columns ? "column" : "row", lanes,
        plan_.resident ? ", held in registers" : "", scratch_.empty() ? "" : ", with scratch");
  }

  ir::Context& context_;
  Assumptions& assumptions_;
  Sweep rows_;
  TeamPlan plan_;
  Index member_;
  std::map<const Buffer*, const Buffer*> homes_;
  std::vector<const Buffer*> scratch_;
};

}  // namespace

Launch ScheduleTeams(ir::Context& context, const Sweep& rows, Assumptions& assumptions) {
  return Teams(context, rows, assumptions).Run();
}

}  // namespace tenfuse::hlir
