#include "ir/index_width.h"

#include <tenfuse/error.h>

namespace tenfuse::ir {
namespace {

using Magnitudes = std::unordered_map<const Node*, Index>;

// A size that the absolute value of e never exceeds, given the same for its operands.
Index Magnitude(Expr e, const Magnitudes& known) {
  const Index index = e.AsIndex();
  if (IsSizeAtom(e)) return index.range().min >= 0 ? index : Max(index, -index);
  const auto operand = [&](size_t i) {
    const Index each = index.operand(i);
    return each.IsConstant() ? Max(each, -each) : known.at(each.node());
  };
  const auto is_natural = [&](size_t i) { return index.operand(i).range().min >= 0; };
  switch (e.op()) {
    case Op::kVar: return operand(0);
    case Op::kQuotient: return operand(0) / index.operand(1) + (is_natural(0) ? 0 : 1);
    case Op::kRemainder: return operand(1);
    case Op::kLeast:
      if (is_natural(0) && is_natural(1)) return Min(operand(0), operand(1));
      [[fallthrough]];
    case Op::kGreatest: return Max(operand(0), operand(1));
    default: break;
  }
  Index total = e.Is(Op::kSum) ? std::abs(e->value) : 1;
  for (size_t i = 0; i < e->operands.size(); ++i) {
    total = e.Is(Op::kSum) ? total + operand(i) * std::abs(e->coefficients[i]) : total * operand(i);
  }
  return total;
}

}  // namespace

bool IsSizeAtom(Expr e) {
  return IsAlgebra(e.op()) && !e.Is(Op::kSum) && !e.Is(Op::kProduct) && e->uses.empty() &&
         std::ranges::all_of(PostOrder(e), [](Expr part) { return part.op() <= Op::kConst; });
}

std::vector<Expr> NodesAboveSizes(const Block& block) {
  return PostOrder(Expressions(block), IsSizeAtom);
}

std::unordered_set<const Node*> PureIndices(std::span<const Expr> nodes) {
  std::unordered_set<const Node*> pure;
  const auto is_pure = [&](const Node* e) { return e->op == Op::kConst || pure.contains(e); };
  for (const Expr e : nodes) {
    if (IsSizeAtom(e) || (IsAlgebra(e.op()) && std::ranges::all_of(e->operands, is_pure))) {
      pure.insert(e.node());
    }
  }
  return pure;
}

Index NarrowIndexMargin(const Block& block) {
  const std::vector<Expr> nodes = NodesAboveSizes(block);
  const std::unordered_set<const Node*> pure = PureIndices(nodes);
  Magnitudes magnitudes;
  std::unordered_set<const Node*> covered;  // By a node that is at least as large.
  try {
    for (const Expr e : nodes) {
      if (!pure.contains(e.node())) continue;
      magnitudes[e.node()] = Magnitude(e, magnitudes);
      if (e.Is(Op::kSum) || e.Is(Op::kProduct) || e.Is(Op::kVar)) {
        covered.insert(e->operands.begin(), e->operands.end());
      }
    }
    Index largest = 0;
    for (const Expr e : nodes) {
      if (!pure.contains(e.node())) continue;
      if (!covered.contains(e.node())) largest = Max(largest, magnitudes[e.node()]);
      // A constant operand is written in the node's own width.
      for (size_t i = 0; !IsSizeAtom(e) && i < e->operands.size(); ++i) {
        const Index operand = e.AsIndex().operand(i);
        if (operand.IsConstant()) largest = Max(largest, Max(operand, -operand));
      }
    }
    return std::numeric_limits<int32_t>::max() - largest;
  } catch (const Error&) {
    return -1;  // Even int64 cannot hold the bound.
  }
}

}  // namespace tenfuse::ir
