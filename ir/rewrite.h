#pragma once

#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/expr.h"

// Walks over expressions. Each visits a shared node once.
namespace tenfuse::ir {

// Rewrites from the top down. The rule returns a replacement, or null to have the operands
// rewritten.
class Rewriter {
 public:
  using Rule = std::function<Expr(Expr, Rewriter&)>;
  explicit Rewriter(Rule rule = {}) : rule_(std::move(rule)) {}

  // Replacements are simultaneous, and are not rewritten themselves.
  void Replace(Expr from, Expr to) { done_[from.node()] = to; }
  void Replace(Index from, Index to);
  void Replace(std::span<const Index> from, std::span<const Index> to) {
    for (size_t i = 0; i < from.size(); ++i) Replace(from[i], to[i]);
  }

  Expr operator()(Expr e);
  Index operator()(Index e) { return e.IsConstant() ? e : (*this)(Expr(e.node())).AsIndex(); }
  Indices operator()(std::span<const Index> indices);
  Expr WithOperandsRewritten(Expr e);

 private:
  Rule rule_;
  std::unordered_map<const Node*, Expr> done_;
};

Expr Substitute(Expr e, std::span<const Index> vars, std::span<const Index> values);

// The same size in another context.
Index Import(Context& context, Index size);

// Every node, each after its operands. Those of a node that `is_leaf` are not visited.
std::vector<Expr> PostOrder(std::span<const Expr> roots, bool (*is_leaf)(Expr) = nullptr);
inline std::vector<Expr> PostOrder(Expr root) { return PostOrder(std::span(&root, 1)); }
std::vector<Expr> Collect(Expr root, Op op);

// e, made safe to evaluate where the guard is false: there it reads nothing and fails no check.
// `except` is left as it is.
Expr Guarded(Expr e, Expr guard, Expr except = {});

// A load with its indices turned into one offset.
Expr Flatten(Expr load);

// Rough cycles for one evaluation on a vector.
int Cost(Expr node);
int TotalCost(std::span<const Expr> roots);
inline int TotalCost(Expr root) { return TotalCost(std::span(&root, 1)); }

}  // namespace tenfuse::ir
