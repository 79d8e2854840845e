#include "hlir/chunked_product.h"

#include "hlir/lower.h"
#include "ir/prover.h"

namespace tenfuse::hlir {
namespace {

constexpr int64_t kFewResults = 1 << 14;
constexpr int64_t kShortSide = 192;
constexpr int64_t kLeastChunks = 4;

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

std::optional<ChunkedProduct> ChunkTerms(const Kernel& kernel, int64_t terms) {
  if (LastContraction(kernel) != 0) return {};
  const Definition& whole = *kernel.stages[0].definition;
  const Contraction product = ContractionOf(whole);
  if (!product.windows.empty() ||
      !ir::ProvesAtMost(ir::Product(whole.buffer->shape), kFewResults) ||
      !ir::ProvesAtMost(Max(PointsOf(product.rows), PointsOf(product.columns)), kShortSide))
    return {};
  const Index margin = PointsOf(product.terms) - kLeastChunks * terms;
  const Index inner = PointsOf({product.terms.begin() + 1, product.terms.end()});
  if (ir::ProvesAtMost(margin, -1) || inner.constant() < 1) return {};
  const Definition chunks =
      InChunks(whole, product, std::max<int64_t>(terms / inner.constant(), 1));
  if (!AsContraction(chunks)) return {};
  return ChunkedProduct{chunks, CombinedChunks(whole, chunks.buffer), margin};
}

}  // namespace tenfuse::hlir
