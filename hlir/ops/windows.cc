#include "hlir/ops/windows.h"

namespace tenfuse::hlir {

Index ForSide(const OpContext& op, std::string_view attribute, size_t side, size_t sides) {
  const auto& list = op.Get<Indices>(attribute);
  op.Require(list.size() == 1 || list.size() == sides, "{} must have 1 or {} entries, got {}",
             attribute, sides, list);
  const Index entry = list[side % list.size()];
  op.RequireAtMost(1, entry, "{} must be at least 1, got {}", attribute, list);
  return entry;
}

Padding PaddingOf(const OpContext& op, std::string_view attribute, size_t side, size_t sides,
                  Index size, Index stride, Index span) {
  const size_t algorithm = op.Has("padding_algorithm")
                               ? op.Choice("padding_algorithm", {"EXPLICIT", "VALID", "SAME"})
                               : 0;
  if (algorithm == 1) return {};
  if (algorithm == 2) {
    const Index total = Max((CeilDiv(size, stride) - 1) * stride + span - size, 0);
    return {total / 2, total - total / 2};
  }
  const auto& given = op.Get<Indices>(attribute);
  op.Require(given.size() == 1 || given.size() == sides || given.size() == 2 * sides,
             "{} must have 1, {} or {} entries, got {}", attribute, sides, 2 * sides, given);
  const Padding padding{given[side % given.size()], given[(side + sides) % given.size()]};
  op.RequireAtMost(0, Min(padding.before, padding.after), "{} cannot be negative, got {}",
                   attribute, given);
  return padding;
}

Index CountWindows(const OpContext& op, Index size, Padding padding, Index stride, Index span,
                   bool round_up) {
  const Index room = size + padding.before + padding.after - span;
  const Index steps = round_up ? CeilDiv(room, stride) : room / stride;
  op.RequireAtMost(0, steps, "a window of {} does not fit size {} and its padding", span, size);
  return steps + 1;
}

}  // namespace tenfuse::hlir
