// Decides how threads share a kernel, and which variants its symbolic sizes call for.
#include "hlir/cpu_schedule.h"

#include "hlir/cpu_loops.h"
#include "hlir/lower.h"
#include "ir/print.h"
#include "ir/prover.h"
#include "ir/schedule.h"
#include "support/text.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Stmt;

constexpr int64_t kMaxChunks = 64;
constexpr int64_t kMinChunk = 8192;  // Elements.
constexpr int64_t kEnoughRows = 32;
constexpr int64_t kShortColumn = 128;
constexpr int64_t kNarrow = 8;
constexpr double kWide = 512;

// The outer axis along which the largest reduction reads consecutive elements.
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

// Not negative where whole reductions are better tasks than chunks of them.
Index WholeRowsMargin(const Kernel& kernel) {
  const Index rows = CountOf(kernel, false);
  const Index length = CountOf(kernel, true);
  if (length == 1) return 0;
  if (rows == 1) {
    const Index work = ir::Product(kernel.Largest().definition->Extents());
    return ir::ProvesAtMost(work, kMinChunk) ? 0 : -1;
  }
  const std::optional<size_t> contiguous = ContiguousAxis(kernel);
  const bool columns = contiguous && !kernel.IsSpanned(*contiguous);
  return columns ? kShortColumn - length : Max(2 * kMinChunk - length, rows - kEnoughRows);
}

// It depends on the shape alone, so that results do not depend on the number of threads. Partial
// results must stay small beside the input.
Index ChunkCount(const Kernel& kernel) {
  const Index length = CountOf(kernel, true);
  const Index work = ir::Product(kernel.Largest().definition->Extents());
  Index count = Min(Min(work / kMinChunk, length), kMaxChunks);
  for (const Stage& stage : kernel.stages) {
    const Definition& definition = *stage.definition;
    if (!definition.IsReduction() || definition.rank() == 0) continue;
    for (size_t axis = 0; axis < kernel.extents.size(); ++axis) {
      if (stage.RoleOn(axis) != Role::kReduces) continue;
      const Index terms = ir::Product(definition.reduce_extents);
      count = Min(count, Min(terms / 16, terms / 256 + 8));
      break;
    }
  }
  return Max(count, 1);
}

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

class Scheduler {
 public:
  Scheduler(const Kernel& kernel, int vector_bytes)
      : kernel_(kernel),
        context_(*kernel.stages[0].definition->buffer->context),
        vector_bytes_(vector_bytes) {
    // A narrow contiguous axis is unrolled inside the vectors of another.
    const std::optional<size_t> axis = ContiguousAxis(kernel_);
    if (axis && !kernel_.IsSpanned(*axis) &&
        ir::ProvesAtMost(kernel_.extents[*axis], kNarrow - 1)) {
      kernel_.Demote(*axis);
    }
  }

  std::vector<Variant> Run() {
    const Index margin = WholeRowsMargin(kernel_);
    if (!ir::ProvesAtMost(margin, -1)) AddWholeRows(margin);
    if (!ir::ProvesNonNegative(margin)) AddChunks();
    return std::move(variants_);
  }

 private:
  void AddWholeRows(Index margin) {
    Kernel rows = kernel_;
    for (size_t axis = rows.extents.size(); axis-- > 0;) {
      if (kernel_.IsSpanned(axis)) rows.Demote(axis);
    }
    Add({.margin = margin}, {{Lower(rows), Cycles()}});
  }

  void AddChunks() {
    // A chunk reads wide rows whole. Walking down them by narrow columns would thrash the cache.
    const std::optional<size_t> columns = ContiguousAxis(kernel_);
    if (columns && !kernel_.IsSpanned(*columns) && Hint(kernel_.extents[*columns]) >= kWide)
      kernel_.Demote(*columns);
    const Index count = ChunkCount(kernel_);
    const Index chunk = context_.NewVar(count);
    size_t spanned_loops = 0;
    for (size_t axis = 0; axis < kernel_.extents.size(); ++axis)
      spanned_loops += kernel_.IsSpanned(axis);
    const ChunkedLoops loops = LowerInChunks(kernel_, chunk, [&](const Block& spanned) {
      return ShareOut(spanned, chunk, spanned_loops);
    });
    Index cycles = 0;
    for (const Buffer* partial : loops.partials) cycles = cycles + ir::Product(partial->shape);
    Add({.margin = 0,
         .partials = loops.partials,
         .summary = fmt::format("{} chunks, then combined; ", ToString(count))},
        {{loops.chunks, Cycles()}, {loops.combine, cycles / 2}});
  }

  Index Cycles() const {
    Index operations = 0;
    for (const Stage& stage : kernel_.stages) {
      const Definition& definition = *stage.definition;
      operations =
          operations + ir::Product(definition.Extents()) * (TotalCost(definition.body) + 2);
    }
    return operations / (vector_bytes_ / 2);
  }

  // Where sizes that broadcast decide the innermost strides, equal sizes get a variant of their
  // own.
  void Add(const Variant& base, const std::vector<std::pair<Block, Index>>& steps) {
    Index least_step = 1;
    bool innermost = false;
    ir::Rewriter assume_equal;
    for (const Expr node : PostOrder(Expressions(steps[0].first))) {
      if (node.Is(Op::kStep)) {
        least_step = Min(least_step, node.AsIndex());
        assume_equal.Replace(node.AsIndex(), 1);
      }
      if (!node.Is(Op::kLoad) || node->buffer->shape.empty()) continue;
      const Index row = node->buffer->shape.back();
      const bool narrow = ir::ProvesAtMost(row, 4 * kNarrow);
      innermost |=
          !Collect(narrow ? node : node.operand(node->operands.size() - 1), Op::kStep).empty();
    }
    for (const bool equal : {true, false}) {
      if (equal && !innermost) continue;
      Variant variant = base;
      if (equal) variant.margin = Min(base.margin, least_step - 1);
      std::set<std::string> choices;
      for (const auto& [block, cycles] : steps) {
        const Block specialised = equal ? Rewrite(block, assume_equal) : block;
        ScheduledLoops loops = ScheduleLoops(context_, Canonical(specialised), vector_bytes_);
        choices.merge(loops.choices);
        variant.steps.push_back({std::move(loops.tasks), cycles});
      }
      variant.summary += choices.empty() ? "scalar" : Join(choices);
      variants_.push_back(std::move(variant));
    }
  }

  Kernel kernel_;
  ir::Context& context_;
  int vector_bytes_;
  std::vector<Variant> variants_;
};

}  // namespace

std::vector<Variant> ScheduleForCpu(const Kernel& kernel, int vector_bytes) {
  return Scheduler(kernel, vector_bytes).Run();
}

}  // namespace tenfuse::hlir
