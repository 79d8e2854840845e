#include "hlir/gpu/short_loops.h"

#include <cmath>
#include <map>
#include <set>

#include "ir/prover.h"
#include "ir/schedule.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Stmt;

constexpr double kMostCost = 4096;  // As in ir::TotalCost. It bounds the time to compile.
constexpr int64_t kFewThreads = 4096;
// In elements, from thread to thread. The cache joins loads, but not stores.
constexpr double kLoadStride = 16;
constexpr double kStoreStride = 4;

double UnrolledCost(const Block& block) {
  double cost = 0;
  for (const Stmt& stmt : block) {
    if (stmt.value) cost += TotalCost(stmt.value);
    if (stmt.Is(Stmt::Kind::kIf) || (stmt.IsLoop() && !stmt.extent().IsConstant())) return HUGE_VAL;
    if (stmt.IsLoop()) cost += Hint(stmt.extent()) * UnrolledCost(stmt.body);
  }
  return cost;
}

// Whether a thread can take each iteration of the loop, with all that is inside it.
bool SuitsOneThread(const Stmt& loop) {
  bool suits = UnrolledCost(loop.body) <= kMostCost;
  const auto is_near = [&](Expr access, double most) {
    const auto linear = AsLinear(access.offset(), loop.var);
    return access->buffer->IsLocal() ||
           (linear && Hint(Max(linear->stride, -linear->stride)) <= most);
  };
  for (const Stmt& inner : loop.body) {
    if (!suits || !inner.IsLoop()) continue;
    for (const Expr access : Accesses(inner.body)) suits &= is_near(access, kLoadStride);
    ForEach(inner.body,
            [&](const Stmt& stmt) { suits &= !stmt.target || is_near(stmt.target, kStoreStride); });
  }
  return suits;
}

// Unrolls a body, and hands each value of its own locals straight to the readers.
class Straightener {
 public:
  std::optional<Block> Run(const Block& body) {
    Take(body);
    return failed_ ? std::nullopt : std::optional(std::move(result_));
  }

 private:
  using Element = std::pair<const Buffer*, int64_t>;

  void Take(const Block& block) {
    for (Stmt stmt : block) {
      if (stmt.IsLoop()) Take(Unroll(stmt));
      if (stmt.buffer) own_.insert(stmt.buffer);
      if (!stmt.Writes()) continue;
      stmt.value = Forwarded(stmt.value);
      if (own_.contains(stmt.target->buffer)) {
        values_[ElementOf(stmt.target)] =
            stmt.Is(Stmt::Kind::kStore) ? stmt.value : Accumulated(stmt);
      } else {
        // What accumulates into an array is left to the teams.
        failed_ |= stmt.target->buffer->IsLocal() && ir::Product(stmt.target->buffer->shape) != 1;
        result_.push_back(std::move(stmt));
      }
    }
  }

  Expr Accumulated(const Stmt& stmt) {
    const Expr old = Forwarded(stmt.target);
    const Expr term = Cast(stmt.value, old.dtype());
    if (stmt.combine == Op::kAdd && term.Is(Op::kMul) && IsFloat(term.dtype()))
      return Fma(term.operand(0), term.operand(1), old);
    return Binary(stmt.combine, term, old);
  }

  Element ElementOf(Expr access) {
    failed_ |= !access.offset().IsConstant();
    return {access->buffer, access.offset().constant()};
  }

  // A read under a false guard may be out of range, and may give any value.
  Expr Forwarded(Expr e) {
    return ir::Rewriter([&](Expr load, ir::Rewriter&) {
      if (!load.Is(Op::kLoad) || !own_.contains(load->buffer)) return Expr();
      const auto found = values_.find(ElementOf(load));
      return found == values_.end() ? Like(load, 0) : found->second;
    })(e);
  }

  std::set<const Buffer*> own_;
  std::map<Element, Expr> values_;
  Block result_;
  bool failed_ = false;
};

Block Shortened(Block block, Index threads) {
  for (Stmt& loop : block) {
    if (!loop.IsLoop() || std::ranges::none_of(loop.body, &Stmt::IsLoop)) continue;
    const Index count = threads * loop.extent();
    std::optional<Block> straight;
    if (PerfectNest(loop).size() == 1 && !ir::ProvesAtMost(count, kFewThreads) &&
        SuitsOneThread(loop))
      straight = Straightener().Run(loop.body);
    loop.body = straight ? std::move(*straight) : Shortened(std::move(loop.body), count);
  }
  return block;
}

}  // namespace

Block WithoutShortLoops(const Block& block) { return Shortened(block, 1); }

}  // namespace tenfuse::hlir
