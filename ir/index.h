#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/node.h"

namespace tenfuse::ir {

// A size or an index: a polynomial over atoms, kept in one canonical form. An atom is a symbol, a
// loop variable, a quotient, remainder, minimum or maximum, or any int64 value read from data.
class Index {
 public:
  Index(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  static Index Of(const Node* node);

  bool IsConstant() const { return node_ == nullptr; }
  int64_t constant() const { return constant_; }
  const Node* node() const { return node_; }
  const Node* NodeIn(Context& context) const;

  bool Is(Op op) const { return node_ != nullptr && node_->op == op; }
  Index operand(size_t i) const { return Of(node_->operands[i]); }
  Interval range() const { return node_ ? node_->range : Interval{constant_, constant_}; }

  // Of a loop variable.
  int id() const { return static_cast<int>(node_->value); }
  Index extent() const { return operand(0); }

  bool Uses(Index var) const { return node_ != nullptr && node_->Uses(var.id()); }
  // True if it depends on symbols alone.
  bool IsSize() const { return node_ == nullptr || node_->uses.empty(); }

  // The same expression, which is stronger than the same value.
  friend bool operator==(const Index&, const Index&) = default;

 private:
  const Node* node_ = nullptr;
  int64_t constant_ = 0;
};

using Indices = std::vector<Index>;

Index operator+(Index a, Index b);
Index operator-(Index a, Index b);
Index operator-(Index a);
Index operator*(Index a, Index b);
// Rounded down. The divisor is a size; 0 counts as 1.
Index operator/(Index a, Index divisor);
Index operator%(Index a, Index divisor);
Index CeilDiv(Index a, Index divisor);
Index Min(Index a, Index b);
Index Max(Index a, Index b);
Index Clamp(Index a, Index low, Index high);
Index BroadcastSize(Index a, Index b);
Index BroadcastStep(Index size);
Index PowerOfTwoAtLeast(Index size);
Index Product(std::span<const Index> factors);

// Row-major conversions between coordinates and one offset.
Index Linearize(std::span<const Index> indices, std::span<const Index> shape);
Indices Delinearize(Index offset, std::span<const Index> shape);

// e = quotient * divisor + rest, where the quotient takes every term that the divisor divides.
struct Multiples {
  Index quotient;
  Index rest;
};
Multiples SplitMultiples(Index e, Index divisor);

// e = stride * var + base, if neither part depends on var.
struct Linear {
  Index stride;
  Index base;
};
std::optional<Linear> AsLinear(Index e, Index var);

// The terms of a polynomial, without its constant.
struct Term {
  const Node* monomial;
  int64_t coefficient;
};
std::vector<Term> Terms(Index e);
int64_t ConstantTerm(Index e);
std::vector<const Node*> Factors(const Node* monomial);

// A typical value, for tuning only: no result may depend on it being right.
double Hint(Index e);

}  // namespace tenfuse::ir
