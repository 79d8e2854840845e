// Decides how blocks share a kernel, and which variants its symbolic sizes call for.
#include "hlir/gpu/schedule.h"

#include <fmt/core.h>

#include "hlir/chunked_product.h"
#include "hlir/gpu/maps.h"
#include "hlir/gpu/products.h"
#include "hlir/gpu/short_loops.h"
#include "hlir/gpu/team_plan.h"
#include "hlir/gpu/teams.h"
#include "hlir/manual/lower.h"
#include "ir/index_width.h"
#include "ir/print.h"
#include "ir/prover.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Stmt;

constexpr int64_t kWorkPerBlock = 4096;
constexpr int64_t kMostBlocksOfChunks = 1024;
constexpr int64_t kMostChunks = 16384;
constexpr int64_t kTermsPerChunk = 16;  // Keeps partial results small beside the input.
constexpr int64_t kWorthTwoLaunches = 1 << 15;
constexpr int64_t kShortRow = 64;
constexpr int64_t kColumnsPerBlock = 32;

// The inner loops' iterations at one point of the outer axes.
Index InnerLength(const Kernel& kernel) {
  const Stage& stage = kernel.Largest();
  const Indices extents = stage.definition->Extents();
  Index length = 1;
  for (size_t place = 0; place < extents.size(); ++place) {
    if (!std::ranges::contains(stage.outer, place)) length = length * extents[place];
  }
  return length;
}

// It depends on the shape alone, so that results are the same on every device.
Index ChunkCount(const Kernel& kernel, Index work) {
  const Index blocks = Min(work / kWorkPerBlock, kMostBlocksOfChunks);
  const Index rows = CountOf(kernel, false);
  const Index inner = InnerLength(kernel);
  // A short inner loop takes a small team, of which a block holds many.
  const Index teams = inner == 1 ? 1 : kLargestTeam / Clamp(inner, 1, kLargestTeam);
  Index count = blocks * teams / (RunsByColumns(kernel) ? CeilDiv(rows, kColumnsPerBlock) : rows);
  count = Min(count, Min(CountOf(kernel, true), kMostChunks));
  if (const auto terms = FewestChunkedTerms(kernel)) count = Min(count, *terms / kTermsPerChunk);
  return Max(count, 1);
}

class Scheduler {
 public:
  explicit Scheduler(const Kernel& kernel) : kernel_(kernel) {}

  Schedule Run() {
    if (const auto last = LastContraction(kernel_);
        last && (*last == 0 ? AddProducts() : AddAttention()))
      return std::move(variants_);
    const Index work = ir::Product(kernel_.Largest().definition->Extents());
    const Index count = ChunkCount(kernel_, work);
    // With whole rows, inner loops would need all the row's values at once.
    Index whole = Max(1 - count, kWorthTwoLaunches - work);
    if (InnerLength(kernel_) != 1) whole = ir::ProvesAtMost(work, kWorkPerBlock) ? 0 : -1;
    const Index spanned = CountOf(kernel_, true);
    if (spanned == 1 || ir::ProvesAtMost(spanned * InnerLength(kernel_), kShortRow)) whole = 0;
    if (!ir::ProvesAtMost(whole, -1)) Add({.margin = whole}, LowerWholeRows(kernel_), {});
    if (!ir::ProvesNonNegative(whole)) {
      const ChunkedLoops loops = LowerInChunks(kernel_, count);
      Assumptions none({});
      Add({.margin = 0,
           .temporaries = loops.partials,
           .summary = count.IsConstant()
                          ? fmt::format("{} chunks, then combined; ", count.constant())
                          : "chunks, then combined; "},
          loops.chunks, ScheduleLoops(loops.combine, none));
    }
    return std::move(variants_);
  }

 private:
  // These return whether their variants serve all sizes.
  bool AddProducts() {
    AddLibrary();
    if (const auto chunked = ChunkTerms(kernel_, kTermsPerRun)) {
      Assumptions none({});
      const Launch combine = ScheduleLoops(LowerWholeRows(chunked->Combining(kernel_)), none);
      const Variant base{.margin = chunked->margin,
                         .temporaries = {chunked->chunks.buffer},
                         .summary = "chunks of terms, then combined; "};
      if (AddTiles(base, KernelOf(chunked->chunks), combine)) return true;
    }
    return AddTiles({}, kernel_, {});
  }

  bool AddTiles(const Variant& base, const Kernel& kernel, const std::optional<Launch>& combine) {
    for (const TilePlan& plan : PlanTiles(*kernel.stages[0].definition)) {
      for (const bool narrow : {true, false}) {
        Assumptions assumptions({.narrow = narrow});
        const bool always = ir::ProvesNonNegative(Min(base.margin, plan.margin));
        if (!narrow && !always) break;
        if (AddLaunch(base, ScheduleTiles(kernel, plan, assumptions), assumptions, plan.margin,
                      combine) &&
            always)
          return true;
      }
    }
    return false;
  }

  bool AddAttention() {
    Assumptions usual({.limits = true, .narrow = true});
    const std::optional<Launch> launch = ScheduleAttention(kernel_, usual);
    return launch && AddLaunch({}, *launch, usual, 0, {});
  }

  void AddLibrary() {
    const Stage& sums = kernel_.stages[0];
    std::optional<Variant> library = WithLibrary(*sums.definition, ContractionOf(*sums.definition));
    if (!library) return;
    if (!sums.stored) library->temporaries = {sums.definition->buffer};
    if (kernel_.stages.size() == 1) return variants_.push_back(std::move(*library));
    library->summary += ", then ";
    Add(*library,
        LowerWholeRows({kernel_.extents, {kernel_.stages.begin() + 1, kernel_.stages.end()}}), {});
  }

  Launch ScheduleLoops(const Block& loops, Assumptions& assumptions) const {
    const Sweep outer = OuterSweep(WithoutShortLoops(Canonical(GuardAfterChecks(loops))));
    const bool is_map = std::ranges::all_of(outer.body, &Stmt::Writes);
    return is_map ? ScheduleMap(kernel_.context(), outer, assumptions)
                  : ScheduleTeams(kernel_.context(), outer, assumptions);
  }

  // Returns whether it serves all the sizes that `base` does.
  bool AddLaunch(const Variant& base, const Launch& launch, const Assumptions& assumptions,
                 Index margin, const std::optional<Launch>& combine) {
    margin = Min(margin, assumptions.margin());
    if (assumptions.narrow()) margin = Min(margin, NarrowIndexMargin(Block{launch.grid}));
    if (ir::ProvesAtMost(margin, -1)) return false;
    Variant& variant = variants_.emplace_back(base);
    variant.margin = Min(base.margin, margin);
    variant.summary +=
        launch.summary + (assumptions.narrow() ? ", 32-bit indices" : ", 64-bit indices");
    variant.steps.push_back({.tasks = launch.grid, .narrow = assumptions.narrow()});
    variant.temporaries.append_range(launch.scratch);
    if (combine) {
      variant.steps.push_back({.tasks = combine->grid,
                               .narrow = NarrowIndexMargin(Block{combine->grid}).range().min >= 0});
      variant.temporaries.append_range(combine->scratch);
    }
    return ir::ProvesNonNegative(margin);
  }

  // Three at most: for usual sizes, for odd ones, and for all.
  void Add(const Variant& base, const Block& loops, const std::optional<Launch>& combine) {
    const auto add = [&](const Block& block, Assumptions& assumptions, Index margin) {
      return AddLaunch(base, ScheduleLoops(block, assumptions), assumptions, margin, combine);
    };
    std::optional<EqualSizes> equal = FindEqualSizes(loops);
    Assumptions usual({.multiples = true, .limits = true, .narrow = true});
    if (add(equal ? Rewrite(loops, equal->assume) : loops, usual, equal ? equal->margin : 0))
      return;
    const bool took_more = equal || usual.took_multiples();
    Assumptions odd({.limits = took_more, .narrow = true});
    if ((took_more || usual.margin() != 0) && add(loops, odd, 0)) return;
    // The next variants can take the rest.
    if (base.library || !ir::ProvesNonNegative(base.margin)) return;
    Assumptions none({});
    add(loops, none, 0);
  }

  const Kernel& kernel_;
  Schedule variants_;
};

}  // namespace

Schedule ScheduleForGpu(const Kernel& kernel) {
  if (kernel.Scheduled()) return ScheduleManuallyForGpu(kernel);
  return kernel.HasScan() ? ScheduleScanForGpu(kernel) : Scheduler(kernel).Run();
}

}  // namespace tenfuse::hlir
