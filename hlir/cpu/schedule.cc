// Decides how threads share a kernel, and which variants its symbolic sizes call for.
#include "hlir/cpu/schedule.h"

#include "hlir/chunked_product.h"
#include "hlir/cpu/loops.h"
#include "hlir/manual/lower.h"
#include "ir/print.h"
#include "ir/prover.h"
#include "support/text.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;

constexpr int64_t kMaxChunks = 64;
constexpr int64_t kMinChunk = 8192;  // Elements.
constexpr int64_t kEnoughRows = 32;
constexpr int64_t kShortColumn = 128;
constexpr int64_t kNarrow = 8;
constexpr double kWide = 512;

// Not negative where whole reductions are better tasks than chunks of them.
Index WholeRowsMargin(const Kernel& kernel) {
  const Index rows = CountOf(kernel, false);
  const Index length = CountOf(kernel, true);
  if (length == 1) return 0;
  if (rows == 1) {
    const Index work = ir::Product(kernel.Largest().definition->Extents());
    return ir::ProvesAtMost(work, kMinChunk) ? 0 : -1;
  }
  return RunsByColumns(kernel) ? kShortColumn - length
                               : Max(2 * kMinChunk - length, rows - kEnoughRows);
}

// It depends on the shape alone, so that results do not depend on the number of threads. Partial
// results must stay small beside the input.
Index ChunkCount(const Kernel& kernel) {
  const Index length = CountOf(kernel, true);
  const Index work = ir::Product(kernel.Largest().definition->Extents());
  Index count = Min(Min(work / kMinChunk, length), kMaxChunks);
  if (const auto terms = FewestChunkedTerms(kernel))
    count = Min(count, Min(*terms / 16, *terms / 256 + 8));
  return Max(count, 1);
}

class Scheduler {
 public:
  Scheduler(const Kernel& kernel, const CpuSetting& setting)
      : kernel_(kernel),
        context_(kernel.context()),
        vector_bytes_(setting.vector_bytes),
        knobs_(setting.knobs) {
    // A narrow contiguous axis is unrolled inside the vectors of another.
    const std::optional<size_t> axis = ContiguousAxis(kernel_);
    if (axis && !kernel_.IsSpanned(*axis) &&
        ir::ProvesAtMost(kernel_.extents[*axis], kNarrow - 1)) {
      kernel_.Demote(*axis);
    }
  }

  Schedule Run() {
    const Index margin = WholeRowsMargin(kernel_);
    if (!ir::ProvesAtMost(margin, -1)) {
      const Block loops = LowerWholeRows(kernel_);
      AddShortRows(loops, margin);
      Add({.margin = margin}, {{loops, Cycles()}});
    }
    if (!ir::ProvesNonNegative(margin)) AddChunks();
    return std::move(variants_);
  }

 private:
  // Rows of a symbolic length may turn out too short for a vector. Told that they are, the loops
  // put their vectors across the rows.
  void AddShortRows(Block loops, Index margin) {
    const Definition& largest = *kernel_.Largest().definition;
    if (!largest.IsReduction() || CountOf(kernel_, false) == 1 || LastContraction(kernel_)) return;
    const size_t inner = MemoryOrder(largest).back();
    const Index length = largest.Extents()[inner];
    if (inner < largest.rank() || length.IsConstant() || length.range().min >= kNarrow) return;
    if (std::optional<EqualSizes> equal = FindEqualSizes(loops)) {
      loops = Rewrite(loops, equal->assume);
      margin = Min(margin, equal->margin);
    }
    ir::Rewriter shorten;
    shorten.Replace(length, Min(length, kNarrow - 1));
    Add({.margin = Min(margin, kNarrow - 1 - length)}, {{Rewrite(loops, shorten), Cycles()}});
  }

  void AddChunks() {
    // A chunk reads wide rows whole. Walking down them by narrow columns would thrash the cache.
    const std::optional<size_t> columns = ContiguousAxis(kernel_);
    if (columns && !kernel_.IsSpanned(*columns) && Hint(kernel_.extents[*columns]) >= kWide)
      kernel_.Demote(*columns);
    const Index count = ChunkCount(kernel_);
    const ChunkedLoops loops = LowerInChunks(kernel_, count);
    Index cycles = 0;
    for (const Buffer* partial : loops.partials) cycles = cycles + ir::Product(partial->shape);
    Add({.margin = 0,
         .temporaries = loops.partials,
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

  void Add(const Variant& base, const std::vector<std::pair<Block, Index>>& steps) {
    std::optional<EqualSizes> sizes = FindEqualSizes(steps[0].first);
    for (const bool equal : {true, false}) {
      if (equal && !sizes) continue;
      EqualSizes* assumed = equal && sizes ? &*sizes : nullptr;
      Variant variant = base;
      if (assumed) variant.margin = Min(base.margin, assumed->margin);
      std::set<std::string> choices;
      for (const auto& [block, cycles] : steps) {
        const Block specialised = assumed ? Rewrite(block, assumed->assume) : block;
        ScheduledLoops loops =
            ScheduleLoops(context_, Canonical(specialised), vector_bytes_, knobs_);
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
  Knobs knobs_;
  Schedule variants_;
};

// Its margin is negative unless the product has few results and very many terms.
Variant ScheduleProductsInChunks(const Kernel& kernel, CpuSetting& setting) {
  const std::optional<ChunkedProduct> chunked = ChunkTerms(kernel, 2 * kTermsPerRun);
  if (!chunked || std::ranges::any_of(chunked->chunks.Loads(), [&](Expr load) {
        return setting.constants.contains(load->buffer);
      }))
    return {-1};
  Variant variant = ScheduleProductsForCpu(KernelOf(chunked->chunks), setting);
  if (!ir::ProvesNonNegative(variant.margin)) return {-1};
  variant.steps.push_back(ScheduleForCpu(chunked->Combining(kernel), setting).back().steps[0]);
  variant.margin = chunked->margin;
  variant.temporaries = {chunked->chunks.buffer};
  variant.summary = "chunks of terms, then combined; " + variant.summary;
  return variant;
}

Schedule ByFamily(const Kernel& kernel, CpuSetting& setting) {
  if (kernel.Scheduled()) return ScheduleManuallyForCpu(kernel, setting.vector_bytes);
  if (kernel.HasScan()) return ScheduleScanForCpu(kernel, setting.vector_bytes);
  Schedule variants;
  for (const auto schedule : {ScheduleProductsInChunks, ScheduleProductsForCpu}) {
    Variant tiled = LastContraction(kernel) ? schedule(kernel, setting) : Variant{-1};
    if (!ir::ProvesAtMost(tiled.margin, -1)) variants.push_back(std::move(tiled));
    if (!variants.empty() && ir::ProvesNonNegative(variants.back().margin)) return variants;
  }
  std::ranges::move(Scheduler(kernel, setting).Run(), std::back_inserter(variants));
  return variants;
}

}  // namespace

Schedule ScheduleForCpu(const Kernel& kernel, CpuSetting& setting) {
  Schedule variants = ByFamily(kernel, setting);
  for (Variant& variant : variants) {
    for (Step& step : variant.steps) {
      if (const int64_t percent = setting.knobs.thread_percent; percent != 100)
        step.cycles = step.cycles / 100 * percent;
    }
    for (const Knob& knob : kKnobs) {
      if (setting.knobs.*knob.member != Knobs().*knob.member)
        variant.summary += fmt::format("; tuned {} = {}", knob.name, setting.knobs.*knob.member);
    }
  }
  return variants;
}

}  // namespace tenfuse::hlir
