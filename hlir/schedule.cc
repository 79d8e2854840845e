#include "hlir/schedule.h"

#include "ir/prover.h"
#include "ir/schedule.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Stmt;

constexpr int64_t kNarrow = 8;

// Gives the chunk its share of the outermost spanned loop that is long enough to share.
Stmt NarrowToChunk(Stmt loop, Index chunk, size_t spanned_loops) {
  if (spanned_loops > 1 && ir::ProvesAtMost(loop.extent(), kNarrow) &&
      Hint(loop.extent()) < Hint(loop.body[0].extent())) {
    loop.body = {NarrowToChunk(loop.body[0], chunk, spanned_loops - 1)};
    return loop;
  }
  // Whole vectors, where this is the vector loop.
  const int64_t unit = std::ranges::none_of(loop.body, &Stmt::IsLoop) ? 32 : 1;
  const Index size = CeilDiv(loop.extent(), chunk.extent() * unit) * unit;
  if (chunk.extent() * size == loop.extent()) return Restrict(loop, chunk * size, size);
  return Restrict(loop, chunk * size, Clamp(loop.extent() - chunk * size, 0, size));
}

// Joins the spanned loops first, so that [1, n] is shared as well as [n, 1] is.
Block ShareOut(const Block& spanned, Index chunk, size_t spanned_loops) {
  Stmt loop = FlattenAccesses(spanned)[0];
  for (; spanned_loops > 1; --spanned_loops) {
    std::optional<Stmt> joined = Coalesce(loop);
    if (!joined) break;
    loop = std::move(*joined);
  }
  return {NarrowToChunk(std::move(loop), chunk, spanned_loops)};
}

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

}  // namespace

std::optional<size_t> ContiguousAxis(const Kernel& kernel) {
  const Stage& stage = kernel.Largest();
  const std::vector<int> order = MemoryOrder(*stage.definition);
  const auto found =
      order.empty() ? stage.outer.end() : std::ranges::find(stage.outer, order.back());
  if (!kernel.HasReduction() || found == stage.outer.end()) return {};
  return found - stage.outer.begin();
}

Index CountOf(const Kernel& kernel, bool spanned) {
  Index count = 1;
  for (size_t axis = 0; axis < kernel.extents.size(); ++axis) {
    if (kernel.IsSpanned(axis) == spanned) count = count * kernel.extents[axis];
  }
  return count;
}

bool RunsByColumns(const Kernel& kernel) {
  const std::optional<size_t> contiguous = ContiguousAxis(kernel);
  return contiguous && !kernel.IsSpanned(*contiguous);
}

std::optional<Index> FewestChunkedTerms(const Kernel& kernel) {
  std::optional<Index> fewest;
  for (const Stage& stage : kernel.stages) {
    if (stage.definition->rank() == 0 || !stage.Spans()) continue;
    const Index terms = ir::Product(stage.definition->reduce_extents);
    fewest = Min(fewest.value_or(terms), terms);
  }
  return fewest;
}

Block LowerWholeRows(Kernel kernel) {
  for (size_t axis = kernel.extents.size(); axis-- > 0;) {
    if (kernel.IsSpanned(axis)) kernel.Demote(axis);
  }
  return Lower(kernel);
}

ChunkedLoops LowerInChunks(const Kernel& kernel, Index count) {
  const Index chunk = kernel.context().NewVar(count);
  size_t spanned_loops = 0;
  for (size_t axis = 0; axis < kernel.extents.size(); ++axis)
    spanned_loops += kernel.IsSpanned(axis);
  return LowerInChunks(
      kernel, chunk, [&](const Block& spanned) { return ShareOut(spanned, chunk, spanned_loops); });
}

Block Canonical(const Block& block) { return Coalesced(Prune(FlattenAccesses(block))); }

std::optional<EqualSizes> FindEqualSizes(const Block& block) {
  EqualSizes equal{0, ir::Rewriter()};
  bool innermost = false;
  for (const Expr node : PostOrder(Expressions(block))) {
    if (node.Is(Op::kStep)) {
      equal.margin = Min(equal.margin, node.AsIndex() - 1);
      equal.assume.Replace(node.AsIndex(), 1);
    }
    if (!node.Is(Op::kLoad) || node->buffer->shape.empty()) continue;
    const bool narrow = ir::ProvesAtMost(node->buffer->shape.back(), 4 * kNarrow);
    innermost |=
        !Collect(narrow ? node : node.operand(node->operands.size() - 1), Op::kStep).empty();
  }
  return innermost ? std::optional(std::move(equal)) : std::nullopt;
}

}  // namespace tenfuse::hlir
