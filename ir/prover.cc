#include "ir/prover.h"

#include <array>
#include <numeric>

#include "support/arithmetic.h"

namespace tenfuse::ir {
namespace {

constexpr Interval kUnbounded;

int64_t Saturate(__int128 value) {
  return static_cast<int64_t>(std::clamp<__int128>(value, kUnbounded.min, kUnbounded.max));
}

Interval Add(Interval a, Interval b) {
  const auto add = [](int64_t x, int64_t y, int64_t infinity) {
    return x == infinity || y == infinity ? infinity : Saturate(__int128{x} + y);
  };
  return {add(a.min, b.min, kUnbounded.min), add(a.max, b.max, kUnbounded.max)};
}

Interval Multiply(Interval a, Interval b) {
  const auto times = [](int64_t x, int64_t y) {
    // One past the end, so that an unbounded end stays unbounded when negated.
    const auto widen = [](int64_t v) { return __int128{v} + (v == kUnbounded.max ? 1 : 0); };
    return Saturate(widen(x) * widen(y));
  };
  const auto [low, high] = std::minmax(
      {times(a.min, b.min), times(a.min, b.max), times(a.max, b.min), times(a.max, b.max)});
  return {low, high};
}

// e = factor * atom + rest, for the atom made last. Its bounds mention only earlier atoms, so
// replacing it by them terminates.
struct Peeled {
  Index atom;
  Index factor;
  Index rest;
};
Peeled PeelLatestAtom(Index e, bool variable_only) {
  const Node* latest = nullptr;
  const auto rank = [](const Node* atom) { return std::pair(!atom->uses.empty(), atom->serial); };
  for (const Term& term : Terms(e)) {
    for (const Node* atom : Factors(term.monomial)) {
      if (variable_only && atom->uses.empty()) continue;
      if (latest == nullptr || rank(atom) > rank(latest)) latest = atom;
    }
  }
  const auto [factor, rest] = SplitMultiples(e, Index::Of(latest));
  return {Index::Of(latest), factor, rest};
}

class Prover {
 public:
  bool NonNegative(Index e) {
    if (e.range().min >= 0) return true;
    if (e.range().max < 0 || --steps_left_ < 0) return false;
    const auto [atom, factor, rest] = PeelLatestAtom(e, false);
    if (NonNegative(factor)) return AtLeast(atom, factor, rest);
    return NonNegative(-factor) && AtMost(atom, factor, rest);
  }

 private:
  // factor >= 0, so the atom's lower bounds decide.
  bool AtLeast(Index atom, Index factor, Index rest) {
    const auto with = [&](Index bound) { return NonNegative(factor * bound + rest); };
    if (atom.Is(Op::kGreatest)) return with(atom.operand(0)) || with(atom.operand(1));
    if (atom.Is(Op::kLeast)) return with(atom.operand(0)) && with(atom.operand(1));
    if (atom.range().min != kUnbounded.min && with(atom.range().min)) return true;
    if (!atom.Is(Op::kQuotient) || !atom.operand(1).IsConstant()) return false;
    const Index divisor = atom.operand(1);
    return ScaledNonNegative(factor * (atom.operand(0) - divisor + 1) + rest * divisor, divisor);
  }

  bool AtMost(Index atom, Index factor, Index rest) {
    const auto with = [&](Index bound) { return NonNegative(factor * bound + rest); };
    if (atom.Is(Op::kVar)) return with(atom.extent() - 1);
    if (atom.Is(Op::kLeast)) return with(atom.operand(0)) || with(atom.operand(1));
    if (atom.Is(Op::kGreatest)) return with(atom.operand(0)) && with(atom.operand(1));
    if (atom.Is(Op::kRemainder)) return with(atom.operand(1) - 1) && with(0);
    if (atom.Is(Op::kStep)) return with(1);
    if (!atom.Is(Op::kQuotient)) return false;
    const Index divisor = atom.operand(1);
    if (!divisor.IsConstant()) return atom.range().min >= 0 && with(atom.operand(0));
    return ScaledNonNegative(factor * atom.operand(0) + rest * divisor, divisor);
  }

  // An integer that is above -1 is not negative.
  bool ScaledNonNegative(Index scaled, Index scale) { return NonNegative(scaled + scale - 1); }

  int steps_left_ = 48;
};

}  // namespace

bool ProvesNonNegative(Index e) { return ProvesAtMost(0, e); }

bool ProvesAtMost(Index a, Index b) {
  if (a == b || (a.range().max <= b.range().min && a.range().max != kUnbounded.max)) return true;
  if (a.range().min > b.range().max) return false;
  try {
    return Prover().NonNegative(b - a);
  } catch (const Error&) {
    return false;  // A coefficient overflowed.
  }
}

bool ProvesInRange(Index e, Index extent) {
  return ProvesNonNegative(e) && ProvesAtMost(e, extent - 1);
}

std::optional<Index> UpperBound(Index e) {
  if (e.IsSize()) return e;
  const auto [atom, factor, rest] = PeelLatestAtom(e, true);
  const auto with = [&](Index bound) { return UpperBound(factor * bound + rest); };
  if (!ProvesNonNegative(factor)) {
    if (!ProvesNonNegative(-factor)) return {};
    if (atom.Is(Op::kGreatest)) {
      if (const auto bound = with(atom.operand(0))) return bound;
    }
    return atom.range().min == kUnbounded.min ? std::nullopt : with(atom.range().min);
  }
  if (atom.Is(Op::kVar)) return with(atom.extent() - 1);
  if (atom.Is(Op::kRemainder)) return with(Max(atom.operand(1) - 1, 0));
  if (!atom.Is(Op::kLeast) && !atom.Is(Op::kGreatest) && !atom.Is(Op::kQuotient)) return {};
  const std::array bounds = {UpperBound(atom.operand(0)), UpperBound(atom.operand(1))};
  const auto& [first, second] = bounds;
  if (atom.Is(Op::kQuotient)) {
    return first && atom.operand(1).IsSize() ? with(*first / atom.operand(1)) : std::nullopt;
  }
  if (first && second) return with((atom.Is(Op::kLeast) ? Min : Max)(*first, *second));
  if (atom.Is(Op::kGreatest)) return {};
  if (first) return with(*first);
  return second ? with(*second) : std::nullopt;
}

Interval RangeOf(const Node& node) {
  if (node.op == Op::kConst) return {node.value, node.value};
  if (node.op == Op::kSymbol) return {0, kMaxSize};
  if (!IsAlgebra(node.op)) return kUnbounded;
  const Interval a = node.operands.front()->range;
  const Interval b = node.operands.back()->range;
  const auto below = [](int64_t end) {
    return end == kUnbounded.max ? end : std::max<int64_t>(end, 1) - 1;
  };
  const auto divide = [](int64_t end, int64_t divisor) {
    return end == kUnbounded.min || end == kUnbounded.max ? end : FloorQuotient(end, divisor);
  };
  switch (node.op) {
    case Op::kSum: {
      Interval sum{node.value, node.value};
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const int64_t coefficient = node.coefficients[i];
        sum = Add(sum, Multiply(node.operands[i]->range, {coefficient, coefficient}));
      }
      return sum;
    }
    case Op::kProduct: {
      Interval product{1, 1};
      for (const Node* factor : node.operands) product = Multiply(product, factor->range);
      return product;
    }
    case Op::kVar:
    case Op::kRemainder: return {0, below(b.max)};
    case Op::kQuotient:
      return {divide(a.min, a.min < 0 ? b.min : b.max), divide(a.max, a.max < 0 ? b.max : b.min)};
    case Op::kLeast: return {std::min(a.min, b.min), std::min(a.max, b.max)};
    case Op::kGreatest: return {std::max(a.min, b.min), std::max(a.max, b.max)};
    case Op::kBroadcast: return {0, std::max(a.max, b.max)};
    case Op::kPowerOfTwo: return {PowerOfTwoCeiling(a.min), PowerOfTwoCeiling(a.max)};
    default: return {0, 1};
  }
}

int64_t FactorOf(const Node& node) {
  if (node.op == Op::kLeast || node.op == Op::kGreatest)
    return std::gcd(node.operands[0]->factor, node.operands[1]->factor);
  if ((node.op != Op::kConst && node.op != Op::kSum) || node.value == kUnbounded.min) return 1;
  int64_t factor = std::abs(node.value);
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const __int128 term = __int128{node.coefficients[i]} * node.operands[i]->factor;
    if (term <= kUnbounded.min || term > kUnbounded.max) return 1;
    factor = std::gcd(factor, static_cast<int64_t>(term));
  }
  return factor;
}

}  // namespace tenfuse::ir
