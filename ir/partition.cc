#include <ranges>
#include <unordered_set>

#include "ir/prover.h"
#include "ir/schedule.h"

namespace tenfuse::ir {
namespace {

// Cutting a shorter loop costs more in tails than a select does, unless a guarded load goes too.
constexpr double kLongLoop = 256;

int CodeSize(const Block& block) { return TotalCost(Expressions(block)) + 4; }

Block Assume(const Block& body, Expr condition) {
  Rewriter rewrite;
  rewrite.Replace(condition, True(condition.context()));
  rewrite.Replace(~condition, ~True(condition.context()));
  return Prune(Rewrite(body, rewrite));
}

// Conditions on indices that are worth removing: first those that move with the loop, and among
// them those of the outermost selects, which part the code most evenly.
std::vector<Expr> Conditions(const Stmt& loop) {
  std::vector<Expr> candidates;
  std::unordered_set<const Node*> guards;
  const std::vector<Expr> nodes = PostOrder(Expressions(loop.body));
  for (const Expr node : std::views::reverse(nodes)) {
    if (!node.Is(Op::kSelect) && !node.Is(Op::kLoad)) continue;
    for (const Expr condition : Collect(node.operand(0), Op::kNonNegative)) {
      if (node.Is(Op::kSelect)) candidates.push_back(condition);
      if (node.Is(Op::kLoad)) guards.insert({condition.node(), (~condition).node()});
    }
  }
  Indices inner;
  ForEach(loop.body, [&](const Stmt& stmt) {
    if (stmt.IsLoop()) inner.push_back(stmt.var);
  });
  const bool is_long = Hint(loop.extent()) >= kLongLoop;
  std::erase_if(candidates, [&](Expr e) {
    const bool reads_data = !e->uses.empty() && e->uses.front() < 0;
    if (reads_data || !(is_long || guards.contains(e.node()))) return true;
    const auto linear = AsLinear(e.operand(0).AsIndex(), loop.var);
    return !linear || !linear->stride.IsConstant() ||
           std::ranges::any_of(inner, [&](Index var) { return e.Uses(var); });
  });
  std::ranges::stable_partition(candidates, [&](Expr e) { return e.Uses(loop.var); });
  return candidates;
}

// The loop where the condition fails and where it holds, in the order of their iterations.
Block Cut(const Stmt& loop, Expr condition, const Linear& linear) {
  if (linear.stride == 0) {
    return {For(loop.var, loop.carries, Assume(loop.body, ~condition)),
            For(loop.var, loop.carries, Assume(loop.body, condition))};
  }
  // s*v + b >= 0 holds from v = ceil(-b/s) on when s > 0, and below floor(b/-s) + 1 when s < 0.
  const bool rises = linear.stride.constant() > 0;
  const Index change =
      rises ? CeilDiv(-linear.base, linear.stride) : linear.base / -linear.stride + 1;
  const Index cut = Clamp(change, 0, loop.extent());
  const Expr later = rises ? condition : ~condition;
  return {
      Restrict(For(loop.var, loop.carries, Assume(loop.body, ~later)), 0, cut),
      Restrict(For(loop.var, loop.carries, Assume(loop.body, later)), cut, loop.extent() - cut)};
}

Block PartitionWithin(int& budget, const Stmt& loop,
                      const std::function<Block(const Stmt&)>& finish) {
  if (loop.body.empty() || loop.extent().range().max <= 0) return {};
  if (loop.extent().range().max == 1) return {loop};
  for (const Expr condition : Conditions(loop)) {
    const Linear linear = AsLinear(condition.operand(0).AsIndex(), loop.var).value_or(Linear{});
    const Block pieces = Cut(loop, condition, linear);
    const int growth = CodeSize(pieces[0].body) + CodeSize(pieces[1].body) - CodeSize(loop.body);
    if (growth > budget) continue;
    budget -= growth;
    Block first = PartitionWithin(budget, pieces[0], finish);
    Block second = PartitionWithin(budget, pieces[1], finish);
    if (linear.stride == 0) return {If(~condition, first), If(condition, second)};
    Append(first, std::move(second));
    return first;
  }
  return finish(loop);
}

}  // namespace

Block Partition(const Stmt& loop, const std::function<Block(const Stmt&)>& finish) {
  int budget = 2 * CodeSize(loop.body) + 32;
  return PartitionWithin(budget, loop, finish);
}

}  // namespace tenfuse::ir
