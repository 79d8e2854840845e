#include "ir/rewrite.h"

#include <unordered_set>

namespace tenfuse::ir {
namespace {

int CountDivisions(Index e) {
  if (e.IsConstant()) return 0;
  return static_cast<int>(std::ranges::count_if(PostOrder(Expr(e.node())), [](Expr node) {
    return node.Is(Op::kQuotient) || node.Is(Op::kRemainder);
  }));
}

// a % d = a - (a / d)*d. Written so, the coordinates of a reshape add up to its offset again.
Index CancelDivisions(Index offset) {
  for (bool changed = true; changed;) {
    changed = false;
    for (const Term& term : Terms(offset)) {
      for (const Node* factor : Factors(term.monomial)) {
        if (changed || factor->op != Op::kRemainder) continue;
        const Index remainder = Index::Of(factor);
        const Index dividend = remainder.operand(0);
        const Index divisor = remainder.operand(1);
        const auto [scale, rest] = SplitMultiples(offset, remainder);
        const Index expanded = rest + scale * (dividend - dividend / divisor * divisor);
        changed = CountDivisions(expanded) + 1 < CountDivisions(offset);
        if (changed) offset = expanded;
      }
    }
  }
  return offset;
}

}  // namespace

void Rewriter::Replace(Index from, Index to) {
  Replace(Expr(from.node()), Expr(*from.node()->context, to));
}

Expr Rewriter::operator()(Expr e) {
  if (const auto found = done_.find(e.node()); found != done_.end()) return found->second;
  const Expr replacement = rule_ ? rule_(e, *this) : Expr();
  const Expr result = replacement ? replacement : WithOperandsRewritten(e);
  return done_[e.node()] = result;
}

Indices Rewriter::operator()(std::span<const Index> indices) {
  Indices results;
  for (const Index index : indices) results.push_back((*this)(index));
  return results;
}

Expr Rewriter::WithOperandsRewritten(Expr e) {
  std::vector<Expr> operands;
  operands.reserve(e->operands.size());
  bool changed = false;
  for (const Node* operand : e->operands) {
    changed |= operands.emplace_back((*this)(Expr(operand))).node() != operand;
  }
  return changed ? Rebuild(e, operands) : e;
}

Expr Substitute(Expr e, std::span<const Index> vars, std::span<const Index> values) {
  if (std::ranges::equal(vars, values)) return e;
  Rewriter rewrite;
  for (size_t i = 0; i < vars.size(); ++i) rewrite.Replace(vars[i], values[i]);
  return rewrite(e);
}

Index Import(Context& context, Index size) {
  // Nothing here may add a node to the source context, which other threads can be reading.
  Rewriter rewrite([&](Expr e, Rewriter& self) {
    if (e.Is(Op::kConst)) return Expr(context, e->value);
    if (e.Is(Op::kSymbol)) return Expr(context, context.Symbol(SymbolName(e.node())));
    Node copy{.op = e.op(), .value = e->value, .coefficients = e->coefficients};
    std::vector<Expr> operands;
    for (const Node* operand : e->operands) {
      copy.operands.push_back(operands.emplace_back(self(Expr(operand))).node());
    }
    return Rebuild(Expr(context.Intern(std::move(copy))), operands);
  });
  return rewrite(size);
}

std::vector<Expr> PostOrder(std::span<const Expr> roots, bool (*is_leaf)(Expr)) {
  std::vector<Expr> order;
  std::unordered_set<const Node*> seen;
  const auto visit = [&](this const auto& self, const Node* node) -> void {
    if (!seen.insert(node).second) return;
    if (!is_leaf || !is_leaf(Expr(node))) {
      for (const Node* operand : node->operands) self(operand);
    }
    order.emplace_back(node);
  };
  for (const Expr root : roots) visit(root.node());
  return order;
}

std::vector<Expr> Collect(Expr root, Op op) {
  std::vector<Expr> nodes = PostOrder(root);
  std::erase_if(nodes, [&](Expr node) { return !node.Is(op); });
  return nodes;
}

Expr Guarded(Expr e, Expr guard, Expr except) {
  if (guard.IsConstant(1)) return e;
  Rewriter rewrite([&](Expr node, Rewriter& self) {
    if (node == except) return node;
    if (!node.Is(Op::kLoad) && !node.Is(Op::kCheck)) return Expr();
    std::vector<Expr> operands;
    for (const Node* operand : node->operands) operands.push_back(self(Expr(operand)));
    if (node.Is(Op::kLoad)) operands[0] = operands[0] & guard;
    if (node.Is(Op::kCheck)) operands[1] = operands[1] | ~guard;
    return Rebuild(node, operands);
  });
  return rewrite(e);
}

Expr Flatten(Expr load) {
  if (load.IsFlat()) return load;
  const Index offset = Linearize(load.indices(), load->buffer->shape);
  return FlatLoad(load->buffer, CancelDivisions(offset), load.guard());
}

int Cost(Expr node) {
  switch (node.op()) {
    case Op::kQuotient:
    case Op::kRemainder: return node->uses.empty() ? 0 : 4;
    case Op::kConst:
    case Op::kBitcast:
    case Op::kAfter: return 0;
    case Op::kMax:
    case Op::kMin: return 3;
    case Op::kDiv:
    case Op::kSqrt: return 8;
    case Op::kExpOfNonPositive: return 12;
    case Op::kExp: return 16;
    case Op::kLog:
    case Op::kTanh:
    case Op::kErf: return 22;
    case Op::kSin:
    case Op::kCos: return 36;
    case Op::kRem:
    case Op::kPow: return 100;
    default: return IsAlgebra(node.op()) ? 0 : 1;
  }
}

int TotalCost(std::span<const Expr> roots) {
  int cost = 0;
  for (const Expr node : PostOrder(roots)) cost += Cost(node);
  return cost;
}

}  // namespace tenfuse::ir
