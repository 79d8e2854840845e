#include "hlir/gpu/grid.h"

#include <cmath>
#include <map>

#include "ir/prover.h"
#include "ir/schedule.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Mapping;
using ir::Stmt;

// Schedules make their loops without asking whether one trip is enough.
Block WithoutSingleTrips(Block block) {
  Block result;
  for (Stmt& stmt : block) {
    if (stmt.IsLoop() && stmt.extent() == 1) {
      Append(result, WithoutSingleTrips(Unroll(stmt)));
      continue;
    }
    stmt.body = WithoutSingleTrips(std::move(stmt.body));
    const bool alone = !stmt.IsLoop() && stmt.var.Is(Op::kVar) && stmt.var.extent() == 1;
    if (!alone) result.push_back(std::move(stmt));
  }
  return result;
}

}  // namespace

// e is a multiple for all values of its variables if each of their factors is.
bool Assumptions::FindRemainders(Index e, int64_t factor, Indices& remainders) const {
  std::map<int, std::pair<Index, Index>> sizes_by_variables = {{-1, {1, ConstantTerm(e)}}};
  for (const ir::Term& term : Terms(e)) {
    Index variables = 1;
    Index size = term.coefficient;
    for (const ir::Node* atom : ir::Factors(term.monomial)) {
      Index& part = atom->uses.empty() ? size : variables;
      part = part * Index::Of(atom);
    }
    auto& entry = sizes_by_variables[variables == 1 ? -1 : variables.node()->serial];
    entry = {variables, entry.second + size};
  }
  return std::ranges::all_of(sizes_by_variables, [&](const auto& entry) {
    const auto& [variables, size] = entry.second;
    if (size % factor == 0) return true;
    if (variables.Is(Op::kLeast) || variables.Is(Op::kGreatest)) {
      return FindRemainders(variables.operand(0), factor, remainders) &&
             FindRemainders(variables.operand(1), factor, remainders);
    }
    // A size such as n - 1 is seldom a multiple together with its neighbours.
    const Index magnitude = size.range().max <= 0 ? -size : size;
    remainders.push_back(magnitude % factor);
    return allowed_.multiples && std::fmod(Hint(magnitude), factor) == 0;
  });
}

bool Assumptions::IsMultiple(Index e, int64_t factor) {
  Indices remainders;
  if (!FindRemainders(e, factor, remainders)) return false;
  for (const Index remainder : remainders) margin_ = Min(margin_, -remainder);
  took_multiples_ |= !remainders.empty();
  return true;
}

bool Assumptions::IsAtMost(Index size, Index limit) {
  if (ir::ProvesAtMost(size, limit)) return true;
  if (!allowed_.limits || ir::ProvesAtMost(limit + 1, size)) return false;
  margin_ = Min(margin_, limit - size);
  return true;
}

Block GuardAfterChecks(const Block& block) {
  ir::Rewriter rewrite([](Expr e, ir::Rewriter& self) {
    if (!e.Is(Op::kAfter)) return Expr();
    const Expr check = self(e.operand(0));
    return After(check, Guarded(self(e.operand(1)), check.operand(1), check));
  });
  return Rewrite(block, rewrite);
}

Grid::Grid(ir::Context& context, Index tasks, Index most_blocks, Index threads_x, Index threads_y)
    : block_(context.NewVar(Min(tasks, most_blocks))),
      pass_(context.NewVar(block_.extent() == tasks ? 1 : CeilDiv(tasks - block_, most_blocks))),
      x_(context.NewVar(threads_x)),
      y_(context.NewVar(threads_y)) {}

Stmt Grid::Launch(Block body) const {
  const bool shares_memory = std::ranges::any_of(body, [](const Stmt& stmt) {
    return stmt.buffer && stmt.buffer->scope == ir::Scope::kBlock;
  });
  if (shares_memory && pass_.extent() != 1) body.push_back(ir::Barrier());
  body = WithoutSingleTrips({For(pass_, ir::Carries::kNothing, std::move(body))});
  for (const Index var : {block_, y_, x_}) {
    if (var.extent() == 1) body = Substitute(body, var, 0);
  }
  body = {MappedFor(Mapping::kThreadX, x_, Prune(std::move(body)))};
  return MappedFor(Mapping::kBlock, block_, {MappedFor(Mapping::kThreadY, y_, std::move(body))});
}

}  // namespace tenfuse::hlir
