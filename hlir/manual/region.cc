#include "hlir/manual/region.h"

#include <ranges>

#include "ir/prover.h"

namespace tenfuse::hlir {
namespace {

// Its least value, and a size that it never exceeds that by.
std::optional<std::pair<Index, Index>> Span(Index index, const Indices& vars) {
  if (!index.IsConstant() && !index.node()->uses.empty() && index.node()->uses.front() < 0)
    return {};
  Index reach = 0;
  for (const Index var : std::views::reverse(vars)) {
    if (!index.Uses(var)) continue;
    const auto linear = AsLinear(index, var);
    if (!linear || !linear->stride.IsConstant()) return {};
    const int64_t stride = linear->stride.constant();
    const Index last = Max(MostTrips(var), 1) - 1;
    reach = reach + last * std::abs(stride);
    index = linear->base + last * std::min<int64_t>(stride, 0);
  }
  return std::pair(index, reach);
}

// The same, over all the reads. They must lie at fixed distances from each other.
std::optional<std::pair<Index, Index>> SpanOfAll(Expr value, const Buffer* tensor, size_t axis,
                                                 const Indices& vars) {
  std::optional<Index> origin;
  Index low;
  Index high;
  for (const Expr load : Collect(value, Op::kLoad)) {
    if (load->buffer != tensor) continue;
    const auto span = Span(load.indices()[axis], vars);
    if (!span) return {};
    origin = origin.value_or(span->first);
    const Index distance = span->first - *origin;
    if (!distance.IsSize()) return {};
    low = Min(low, distance);
    high = Max(high, distance + span->second);
  }
  return std::pair(origin.value_or(0) + low, high - low);
}

}  // namespace

Index MostTrips(Index var) {
  if (var.extent().IsSize()) return var.extent();
  const int64_t most = var.extent().range().max;
  return most <= kMostFactor ? most : ir::UpperBound(var.extent()).value_or(most);
}

Region RegionRead(Expr value, const Buffer* tensor, const Indices& vars) {
  Region region;
  for (size_t axis = 0; axis < tensor->shape.size(); ++axis) {
    const Index extent = tensor->shape[axis];
    const auto [least, reach] =
        SpanOfAll(value, tensor, axis, vars).value_or(std::pair(Index(), extent - 1));
    const Index start = Max(least, 0);
    const Index size = ir::ProvesAtMost(extent, reach) ? extent : reach + 1;
    region.starts.push_back(start);
    region.counts.push_back(Clamp(Min(least + reach + 1, extent) - start, 0, size));
    region.sizes.push_back(size);
  }
  return region;
}

}  // namespace tenfuse::hlir
