#include "hlir/cpu/tiling.h"

#include <utility>

#include "ir/prover.h"

namespace tenfuse::hlir {
namespace {

Indices TileCounts(const Tiling& tiling) {
  Indices counts;
  for (size_t i = 0; i < tiling.sizes.size(); ++i)
    counts.push_back(CeilDiv(tiling.extents[i], tiling.sizes[i]));
  return counts;
}

}  // namespace

Tiling::Tiling(const Indices& extents, Index most, int64_t unit)
    : extents(extents), sizes(extents.size()) {
  for (size_t i = extents.size(); i-- > 0;) {
    const int64_t step = most.range().min >= unit ? unit : 1;
    const Index limit = most / step * step;
    const Index even = RoundUp(CeilDiv(extents[i], CeilDiv(extents[i], limit)), step);
    sizes[i] =
        limit == 1 ? 1 : Clamp(ir::ProvesAtMost(extents[i], most) ? extents[i] : even, 1, most);
    most = Max(most / sizes[i], 1);
  }
}

Index Tiling::count() const { return ir::Product(TileCounts(*this)); }

Box Tiling::At(Index number) const {
  const Indices counts = TileCounts(*this);
  Box box{Delinearize(number, counts), sizes};
  for (size_t i = 0; i < sizes.size(); ++i) {
    box.starts[i] = counts[i] == 1 ? 0 : box.starts[i] * sizes[i];
    if (counts[i] * sizes[i] != extents[i])
      box.counts[i] = Min(sizes[i], extents[i] - box.starts[i]);
  }
  return box;
}

std::pair<Index, Indices> Tiling::Find(Indices point) const {
  Indices box;
  for (size_t i = 0; i < sizes.size(); ++i)
    box.push_back(std::exchange(point[i], point[i] % sizes[i]) / sizes[i]);
  return {Linearize(box, TileCounts(*this)), point};
}

Indices NewVars(ir::Context& context, const Indices& extents) {
  Indices vars;
  for (const Index extent : extents) vars.push_back(context.NewVar(extent));
  return vars;
}

Indices Sum(Indices a, const Indices& b) {
  std::ranges::transform(a, b, a.begin(), std::plus());
  return a;
}

}  // namespace tenfuse::hlir
