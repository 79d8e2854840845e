// A product whose few results could not keep the threads busy becomes a batch of products, one for
// each chunk of its terms, and a step that adds them.
#include "hlir/contraction.h"
#include "hlir/cpu/schedule.h"
#include "ir/prover.h"

namespace tenfuse::hlir {
namespace {

constexpr int64_t kFewResults = 1 << 14;
constexpr int64_t kShortSide = 192;
constexpr int64_t kTermsPerChunk = 1152;
constexpr int64_t kManyTerms = 4 * kTermsPerChunk;

// The chunk's number is its first axis. The last chunk is filled up with zeros.
Definition InChunks(const Definition& whole, const Contraction& product, int64_t length) {
  ir::Context& context = *whole.buffer->context;
  const Index term = product.terms[0];
  Indices shape = whole.buffer->shape;
  shape.insert(shape.begin(), CeilDiv(term.extent(), length));
  Definition chunks{
      .buffer = context.NewBuffer(whole.buffer->name + "_partial", whole.buffer->dtype, shape),
      .reduce_extents = whole.reduce_extents,
      .contracts = true};
  chunks.reduce_extents[term.id() - whole.rank()] = length;
  const Indices axes = chunks.Axes();
  Indices point(axes.begin() + 1, axes.end());
  point[term.id()] = axes[0] * length + point[term.id()];
  const Expr inside = term.extent() % length == 0
                          ? True(context)
                          : IsLess(context, point[term.id()], term.extent());
  const auto factor = [&](size_t side) {
    const Expr value = Substitute(whole.body.operand(side), whole.Axes(), point);
    return Select(inside, Guarded(value, inside), Like(value, 0));
  };
  chunks.body = factor(0) * factor(1);
  return chunks;
}

}  // namespace

Variant ScheduleProductsInChunks(const Kernel& kernel, CpuSetting& setting) {
  const Definition& whole = *kernel.stages[0].definition;
  const std::optional<Contraction> product =
      LastContraction(kernel) == 0 ? AsContraction(whole) : std::nullopt;
  if (!product || !product->windows.empty() ||
      !ir::ProvesAtMost(ir::Product(whole.buffer->shape), kFewResults) ||
      !ir::ProvesAtMost(Max(PointsOf(product->rows), PointsOf(product->columns)), kShortSide) ||
      std::ranges::any_of(whole.Loads(),
                          [&](Expr load) { return setting.constants.contains(load->buffer); }))
    return {-1};
  const Index margin = PointsOf(product->terms) - kManyTerms;
  const Index inner = PointsOf({product->terms.begin() + 1, product->terms.end()});
  if (ir::ProvesAtMost(margin, -1) || inner.constant() < 1) return {-1};

  const Definition chunks =
      InChunks(whole, *product, std::max<int64_t>(kTermsPerChunk / inner.constant(), 1));
  if (!AsContraction(chunks)) return {-1};
  Variant variant = ScheduleProductsForCpu(KernelOf(chunks), setting);
  if (!ir::ProvesNonNegative(variant.margin)) return {-1};

  const Definition sum = CombinedChunks(whole, chunks.buffer);
  Kernel combine = kernel;
  combine.stages[0].definition = &sum;
  variant.steps.push_back(ScheduleForCpu(combine, setting).back().steps[0]);
  variant.margin = margin;
  variant.temporaries = {chunks.buffer};
  variant.summary = "chunks of terms, then combined; " + variant.summary;
  return variant;
}

}  // namespace tenfuse::hlir
