#include "ir/index.h"

#include <cmath>
#include <numeric>
#include <unordered_map>

#include "ir/context.h"
#include "ir/prover.h"
#include "support/arithmetic.h"

namespace tenfuse::ir {
namespace {

bool Earlier(const Node* a, const Node* b) { return a->serial < b->serial; }

Index FromTerms(std::vector<Term> terms, int64_t constant) {
  std::ranges::sort(terms, Earlier, &Term::monomial);
  Node sum{.op = Op::kSum, .value = constant};
  for (size_t i = 0; i < terms.size();) {
    const Node* monomial = terms[i].monomial;
    int64_t coefficient = 0;
    for (; i < terms.size() && terms[i].monomial == monomial; ++i) {
      coefficient = CheckedAdd(coefficient, terms[i].coefficient);
    }
    if (coefficient == 0) continue;
    sum.operands.push_back(monomial);
    sum.coefficients.push_back(coefficient);
  }
  if (sum.operands.empty()) return constant;
  const Node* first = sum.operands[0];
  if (sum.operands.size() == 1 && sum.coefficients[0] == 1 && constant == 0) {
    return Index::Of(first);
  }
  return Index::Of(first->context->Intern(std::move(sum)));
}

Index FromFactors(std::vector<const Node*> factors) {
  if (factors.empty()) return 1;
  if (factors.size() == 1) return Index::Of(factors[0]);
  std::ranges::sort(factors, Earlier);
  Context& context = *factors[0]->context;
  return Index::Of(context.Intern({.op = Op::kProduct, .operands = std::move(factors)}));
}

Index Scale(Index e, int64_t factor) {
  std::vector<Term> terms = Terms(e);
  for (Term& term : terms) term.coefficient = CheckedMultiply(term.coefficient, factor);
  return FromTerms(std::move(terms), CheckedMultiply(ConstantTerm(e), factor));
}

Index Atom(Op op, Index a, Index b) {
  Context& context = *(a.IsConstant() ? b : a).node()->context;
  return Index::Of(context.Intern({.op = op, .operands = {a.NodeIn(context), b.NodeIn(context)}}));
}

Index CommutativeAtom(Op op, Index a, Index b) {
  const bool swap = a.IsConstant() || (!b.IsConstant() && Earlier(b.node(), a.node()));
  return swap ? Atom(op, b, a) : Atom(op, a, b);
}

int64_t KnownFactor(Index e) { return e.IsConstant() ? e.constant() : e.node()->factor; }

// With e = q*f + r and 0 <= r < f, where f divides d:
//   e / d = q / (d/f)   and   e % d = (q % (d/f))*f + r.
struct CommonFactor {
  Index factor;
  Multiples parts;
};
std::optional<CommonFactor> FindCommonFactor(Index e, Index divisor) {
  const std::vector<Term> divisor_terms = Terms(divisor);
  if (!divisor.IsConstant() && (divisor_terms.size() != 1 || ConstantTerm(divisor) != 0)) return {};
  const int64_t scale = divisor.IsConstant() ? divisor.constant() : divisor_terms[0].coefficient;
  std::vector<const Node*> symbols;
  if (!divisor.IsConstant()) symbols = Factors(divisor_terms[0].monomial);
  for (const Term& term : Terms(e)) {
    std::vector<const Node*> shared;
    std::ranges::set_intersection(symbols, Factors(term.monomial), std::back_inserter(shared),
                                  Earlier);
    const Index factor = FromFactors(shared) * std::gcd(term.coefficient, scale);
    if (factor == 1 || factor == divisor) continue;
    const Multiples parts = SplitMultiples(e, factor);
    if (ProvesInRange(parts.rest, factor)) return CommonFactor{factor, parts};
  }
  return {};
}

bool BroadcastIncludes(Index whole, Index size, int levels = 12) {
  if (whole == size) return true;
  return whole.Is(Op::kBroadcast) && levels > 0 &&
         (BroadcastIncludes(whole.operand(0), size, levels - 1) ||
          BroadcastIncludes(whole.operand(1), size, levels - 1));
}

}  // namespace

Index Index::Of(const Node* node) {
  if (node->op == Op::kConst) return node->value;
  Index index;
  index.node_ = node;
  return index;
}

const Node* Index::NodeIn(Context& context) const {
  return node_ ? node_ : context.Intern({.op = Op::kConst, .value = constant_});
}

std::vector<Term> Terms(Index e) {
  if (e.IsConstant()) return {};
  if (!e.Is(Op::kSum)) return {{e.node(), 1}};
  std::vector<Term> terms;
  terms.reserve(e.node()->operands.size());
  for (size_t i = 0; i < e.node()->operands.size(); ++i) {
    terms.push_back({e.node()->operands[i], e.node()->coefficients[i]});
  }
  return terms;
}

int64_t ConstantTerm(Index e) { return e.Is(Op::kSum) ? e.node()->value : e.constant(); }

std::vector<const Node*> Factors(const Node* monomial) {
  return monomial->op == Op::kProduct ? monomial->operands : std::vector{monomial};
}

Index operator+(Index a, Index b) {
  if (a == 0) return b;
  if (b == 0) return a;
  std::vector<Term> terms = Terms(a);
  for (const Term& term : Terms(b)) terms.push_back(term);
  return FromTerms(std::move(terms), CheckedAdd(ConstantTerm(a), ConstantTerm(b)));
}

Index operator-(Index a) { return Scale(a, -1); }
Index operator-(Index a, Index b) { return a + -b; }

Index operator*(Index a, Index b) {
  if (a.IsConstant()) std::swap(a, b);
  if (b == 1) return a;
  if (b.IsConstant()) return Scale(a, b.constant());
  std::vector<Term> terms = Terms(Scale(b, ConstantTerm(a)));
  for (const Term& left : Terms(a)) {
    terms.push_back({left.monomial, CheckedMultiply(left.coefficient, ConstantTerm(b))});
    for (const Term& right : Terms(b)) {
      std::vector<const Node*> factors = Factors(left.monomial);
      for (const Node* factor : Factors(right.monomial)) factors.push_back(factor);
      terms.push_back({FromFactors(std::move(factors)).node(),
                       CheckedMultiply(left.coefficient, right.coefficient)});
    }
  }
  return FromTerms(std::move(terms), CheckedMultiply(ConstantTerm(a), ConstantTerm(b)));
}

Multiples SplitMultiples(Index e, Index divisor) {
  if (divisor == 0) return {0, e};
  // Long division by the divisor's latest term.
  const std::vector<Term> divisor_terms = Terms(divisor);
  const int64_t scale =
      divisor.IsConstant() ? divisor.constant() : divisor_terms.back().coefficient;
  std::vector<const Node*> lead;
  if (!divisor.IsConstant()) lead = Factors(divisor_terms.back().monomial);
  Index quotient = divisor.IsConstant() ? FloorQuotient(ConstantTerm(e), scale) : 0;
  for (const Term& term : Terms(e)) {
    const std::vector<const Node*> factors = Factors(term.monomial);
    if (term.coefficient % scale != 0 || !std::ranges::includes(factors, lead, Earlier)) continue;
    std::vector<const Node*> others;
    std::ranges::set_difference(factors, lead, std::back_inserter(others), Earlier);
    quotient = quotient + FromFactors(std::move(others)) * (term.coefficient / scale);
  }
  return {quotient, e - quotient * divisor};
}

// (q*d + r) / d = q + r/d, which is q when 0 <= r < d. This undoes a reshape's flattening.
Index operator/(Index a, Index divisor) {
  if (divisor.range().max <= 1) return a;
  const auto [quotient, rest] = SplitMultiples(a, divisor);
  if (rest == 0 || ProvesInRange(rest, divisor)) return quotient;
  if (ProvesInRange(rest + divisor, divisor)) return quotient - 1;
  // Pulling terms out would hide that the dividend is never negative.
  const bool pull = rest.range().min >= 0 && (divisor.IsConstant() || !a.IsSize());
  const Index whole = pull ? quotient : 0;
  const Index part = pull ? rest : a;
  if (const auto common = FindCommonFactor(part, divisor)) {
    return whole + common->parts.quotient / SplitMultiples(divisor, common->factor).quotient;
  }
  if (part.Is(Op::kQuotient) && part.operand(1).IsConstant() && divisor.IsConstant()) {
    return whole + part.operand(0) / (part.operand(1) * divisor);
  }
  return whole + Atom(Op::kQuotient, part, divisor);
}

Index operator%(Index a, Index divisor) {
  if (divisor.range().max <= 1) return 0;
  if (divisor.IsConstant() && KnownFactor(a) % divisor.constant() == 0) return 0;
  const Index rest = SplitMultiples(a, divisor).rest;
  if (rest == 0 || ProvesInRange(rest, divisor)) return rest;
  if (ProvesInRange(rest + divisor, divisor)) return rest + divisor;
  const Index part = rest.range().min >= 0 && (divisor.IsConstant() || !a.IsSize()) ? rest : a;
  if (const auto common = FindCommonFactor(part, divisor)) {
    const Index smaller = SplitMultiples(divisor, common->factor).quotient;
    return common->parts.quotient % smaller * common->factor + common->parts.rest;
  }
  return Atom(Op::kRemainder, part, divisor);
}

Index CeilDiv(Index a, Index divisor) { return (a + divisor - 1) / divisor; }

Index Min(Index a, Index b) {
  if (ProvesAtMost(a, b)) return a;
  return ProvesAtMost(b, a) ? b : CommutativeAtom(Op::kLeast, a, b);
}

Index Max(Index a, Index b) {
  if (ProvesAtMost(b, a)) return a;
  return ProvesAtMost(a, b) ? b : CommutativeAtom(Op::kGreatest, a, b);
}

Index Clamp(Index a, Index low, Index high) { return Min(Max(a, low), high); }

Index BroadcastSize(Index a, Index b) {
  if (b == 1 || BroadcastIncludes(a, b)) return a;
  if (a == 1 || BroadcastIncludes(b, a)) return b;
  if (a.IsConstant() || (BroadcastStep(a) == 1 && !b.IsConstant())) return a;
  return BroadcastStep(b) == 1 ? b : CommutativeAtom(Op::kBroadcast, a, b);
}

Index BroadcastStep(Index size) {
  if (size.IsConstant()) return size == 1 ? 0 : 1;
  if (size.range().min > 1 || KnownFactor(size) > 1) return 1;
  return Index::Of(size.node()->context->Intern({.op = Op::kStep, .operands = {size.node()}}));
}

Index PowerOfTwoAtLeast(Index size) {
  if (size.IsConstant()) return PowerOfTwoCeiling(size.constant());
  return Index::Of(
      size.node()->context->Intern({.op = Op::kPowerOfTwo, .operands = {size.node()}}));
}

Index Product(std::span<const Index> factors) {
  return std::accumulate(factors.begin(), factors.end(), Index(1), std::multiplies());
}

Index Linearize(std::span<const Index> indices, std::span<const Index> shape) {
  Index offset;
  for (size_t i = 0; i < indices.size(); ++i) offset = offset * shape[i] + indices[i];
  return offset;
}

Indices Delinearize(Index offset, std::span<const Index> shape) {
  Indices indices(shape.size());
  for (size_t i = shape.size(); i-- > 0;) {
    indices[i] = i == 0 ? offset : offset % shape[i];
    offset = offset / shape[i];
  }
  return indices;
}

std::optional<Linear> AsLinear(Index e, Index var) {
  if (!e.Uses(var)) return Linear{0, e};
  const auto [stride, base] = SplitMultiples(e, var);
  if (stride.Uses(var) || base.Uses(var)) return {};
  return Linear{stride, base};
}

double Hint(Index e) {
  constexpr double kTypicalSize = 1024;
  std::unordered_map<const Node*, double> known;
  const auto hint = [&](this const auto& self, const Node* node) -> double {
    if (const auto found = known.find(node); found != known.end()) return found->second;
    const auto operand = [&](size_t i) { return self(node->operands[i]); };
    double result = node->op == Op::kProduct ? 1 : static_cast<double>(node->value);
    switch (node->op) {
      case Op::kConst: break;
      case Op::kSum:
        for (size_t i = 0; i < node->operands.size(); ++i) {
          result += static_cast<double>(node->coefficients[i]) * operand(i);
        }
        break;
      case Op::kProduct:
        for (size_t i = 0; i < node->operands.size(); ++i) result *= operand(i);
        break;
      case Op::kVar: result = std::floor((operand(0) - 1) / 2); break;
      case Op::kQuotient: result = std::floor(operand(0) / std::max(operand(1), 1.0)); break;
      case Op::kRemainder: result = std::floor(operand(1) / 2); break;
      case Op::kLeast: result = std::min(operand(0), operand(1)); break;
      case Op::kGreatest:
      case Op::kBroadcast: result = std::max(operand(0), operand(1)); break;
      case Op::kStep: result = 1; break;
      case Op::kPowerOfTwo:
        result = std::exp2(std::ceil(std::log2(std::max(operand(0), 1.0))));
        break;
      default: result = kTypicalSize;
    }
    return known[node] = result;
  };
  return e.IsConstant() ? static_cast<double>(e.constant()) : std::max(hint(e.node()), 1.0);
}

}  // namespace tenfuse::ir
