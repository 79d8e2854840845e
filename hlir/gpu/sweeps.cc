#include "hlir/gpu/sweeps.h"

#include <map>

#include "ir/schedule.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Stmt;
using Loops = std::span<const Stmt* const>;

// Threads can share loops if each accumulator has an element for each iteration, or one for all.
bool CanShare(Loops shared, Loops deeper, const Block& body) {
  return std::ranges::all_of(body, [&](const Stmt& stmt) {
    const auto used = [&](const Stmt* loop) { return stmt.target.Uses(loop->var); };
    return std::ranges::all_of(shared, used) ||
           (std::ranges::none_of(shared, used) && std::ranges::none_of(deeper, used));
  });
}

// The most iterations, where innermost ones count for more: their accesses coalesce.
std::pair<size_t, size_t> LoopsToShare(Loops nest) {
  std::pair<size_t, size_t> best;
  double best_score = -1;
  for (size_t end = nest.size(); end > 0; --end) {
    double score = end == nest.size() ? 8 : 1;
    for (size_t begin = end; begin-- > 0;) {
      score *= Hint(nest[begin]->extent());
      if (score > best_score &&
          CanShare(nest.subspan(begin, end - begin), nest.subspan(end), nest.back()->body)) {
        best = {begin, end};
        best_score = score;
      }
      // A position is divided by each extent but the first, and a chunk's is not a size.
      if (!nest[begin]->extent().IsSize()) break;
    }
  }
  return best;
}

Block MarkNest(const Stmt& loop) {
  const std::vector<const Stmt*> nest = PerfectNest(loop);
  Block body = nest.back()->body;
  const bool is_leaf = std::ranges::all_of(body, &Stmt::Writes);
  const auto [begin, end] = is_leaf ? LoopsToShare(nest) : std::pair(nest.size(), nest.size());
  if (!is_leaf) body = MarkSweeps(body);
  for (size_t i = nest.size(); i-- > 0;) {
    Stmt each = For(nest[i]->var, nest[i]->carries, std::move(body));
    if (i >= begin && i < end) each.mapping = ir::Mapping::kParallel;
    body = i + 1 == nest.size() && i >= end ? CacheAccumulators(each) : Block{each};
  }
  return body;
}

// Visits each sweep, and as a sweep with no variables each other statement that writes.
void ForEachPass(const Block& block, const std::function<void(const Sweep&)>& visit) {
  for (const Stmt& stmt : block) {
    if (IsSweep(stmt)) {
      visit(SweepAt(stmt));
    } else if (stmt.Writes()) {
      visit({{}, {stmt}});
    } else {
      ForEachPass(stmt.body, visit);
    }
  }
}

Sweep TakeLoops(Block block, bool (*is_shared)(const Stmt&)) {
  Sweep sweep{.body = std::move(block)};
  while (sweep.body.size() == 1 && sweep.body[0].IsLoop() && is_shared(sweep.body[0])) {
    sweep.vars.push_back(sweep.body[0].var);
    sweep.body = Block(std::move(sweep.body[0].body));
  }
  return sweep;
}

class Recomputer {
 public:
  explicit Recomputer(const Block& row) : in_step_(InStepLocals(row)) {
    ForEach(row, [&](const Stmt& stmt) {
      if (stmt.Is(Stmt::Kind::kAccumulate)) in_step_.erase(stmt.target->buffer);
    });
  }

  Block Run(const Block& block, const Sweep& sweep) {
    Block result;
    for (Stmt stmt : block) {
      if (in_step_.contains(stmt.buffer)) continue;
      stmt.body = Run(stmt.body, IsSweep(stmt) && sweep.vars.empty() ? SweepAt(stmt) : sweep);
      if (stmt.value)
        stmt.value = ReplaceLoads(stmt.value, [&](Expr e) { return ValueOf(e, sweep); });
      if (stmt.target && in_step_.contains(stmt.target->buffer)) {
        writers_[stmt.target->buffer] = {sweep.vars, {stmt}};
      } else {
        result.push_back(std::move(stmt));
      }
    }
    return Prune(std::move(result));
  }

 private:
  Expr ValueOf(Expr load, const Sweep& reader) const {
    if (!in_step_.contains(load->buffer)) return {};
    const Sweep& writer = writers_.at(load->buffer);
    const bool alike = writer.Extents() == reader.Extents();
    return Substitute(writer.body[0].value, writer.vars,
                      alike ? reader.vars : Delinearize(load.offset(), writer.Extents()));
  }

  std::set<const Buffer*> in_step_;
  std::map<const Buffer*, Sweep> writers_;
};

}  // namespace

Indices Sweep::Extents() const {
  Indices extents;
  for (const Index var : vars) extents.push_back(var.extent());
  return extents;
}

bool Sweep::Moves(Expr e) const {
  return std::ranges::any_of(vars, [&](Index var) { return e.Uses(var); });
}

Sweep OuterSweep(const Block& block) {
  return TakeLoops(block, [](const Stmt& loop) { return loop.carries == ir::Carries::kNothing; });
}

Sweep SweepAt(const Stmt& loop) { return TakeLoops({loop}, IsSweep); }

Block MarkSweeps(const Block& row) {
  Block result;
  for (const Stmt& stmt : row) Append(result, stmt.IsLoop() ? MarkNest(stmt) : Block{stmt});
  return result;
}

std::vector<Sweep> SweepsOf(const Block& row) {
  std::vector<Sweep> sweeps;
  ForEachPass(row, [&](const Sweep& pass) {
    if (!pass.vars.empty()) sweeps.push_back(pass);
  });
  return sweeps;
}

std::set<const Buffer*> InStepLocals(const Block& row) {
  std::map<const Buffer*, bool> in_step;
  ForEachPass(row, [&](const Sweep& pass) {
    for (const Expr access : Accesses(pass.body)) {
      if (!access->buffer->IsLocal()) continue;
      in_step.try_emplace(access->buffer, true).first->second &=
          !pass.vars.empty() && access.offset() == pass.Position() &&
          ir::Product(access->buffer->shape) == pass.Count();
    }
  });
  std::set<const Buffer*> locals;
  for (const auto& [local, holds] : in_step) {
    if (holds) locals.insert(local);
  }
  return locals;
}

Block Recompute(const Block& row) { return Recomputer(row).Run(row, {}); }

}  // namespace tenfuse::hlir
