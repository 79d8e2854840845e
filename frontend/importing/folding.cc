#include "frontend/importing/folding.h"

#include <bit>
#include <numeric>

#include "frontend/importing/helpers.h"
#include "support/arithmetic.h"

namespace tenfuse::importing {
namespace {

// Enough for the pads of a tensor of the highest rank.
constexpr int64_t kMaxFoldedElements = int64_t{2} * kMaxRank;

Integers SmallShape(const Variable& x) { return ConstantsOf(x.shape()).value_or(Integers()); }

bool IsSmall(const Value& value) {
  if (value.variable.kind() != Tensor::Kind::kDense) return false;
  const Size count = Product(value.variable.shape());
  return count.IsConstant() && count.value() <= kMaxFoldedElements;
}

// Floats keep the variable that computes them, and so their own rounding.
Value WithFractions(Value result, const Fractions& fractions) {
  const Variable& x = result.variable;
  NetBuilder b = x.builder();
  if (!IsFloat(x.dtype())) return OfSizes(b, x.dtype(), SmallShape(x), fractions.numerators);
  result.fractions = fractions;
  return result;
}

// The operator's own translation says what it does, so no operator is written twice.
std::vector<Tensor> Evaluate(const Foldable& op, Inputs inputs) {
  NetBuilder b;
  for (std::optional<Value>& input : inputs) {
    if (input && input->constant) input = OfConstant(b, *input->constant);
  }
  return Interpret(b.Build(VariablesOf(op.translate(b, std::move(inputs)))), {});
}

// Runs the operator on the positions of the sizes in a list.
void FoldMove(const Foldable& op, Values& results) {
  Inputs on_positions = op.inputs;
  Fractions moved;
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    std::optional<Value>& input = on_positions[i];
    if (!input) continue;
    if (i >= op.moved_inputs) {
      if (input->constant) continue;
      return;
    }
    const std::optional<Fractions> given = FractionsOf(*input);
    if (!given || (i > 0 && given->denominator != moved.denominator)) return;
    Integers positions(given->numerators.size());
    std::iota(positions.begin(), positions.end(), std::ssize(moved.numerators));
    input->constant = Tensor::View(positions.data(), SmallShape(input->variable)).Clone();
    moved = {Joined(moved.numerators, given->numerators), given->denominator};
  }
  const std::vector<Tensor> outputs = Evaluate(op, on_positions);
  for (size_t i = 0; i < results.size(); ++i) {
    Fractions picked{{}, moved.denominator};
    for (const int64_t position : std::span(outputs[i].data<int64_t>(), outputs[i].size()))
      picked.numerators.push_back(moved.numerators[position]);
    results[i] = WithFractions(results[i], picked);
  }
}

// A truth value is the size 0 or 1, which is a constant wherever the algebra can decide it.
Size IsPositive(const Size& x) { return Min(Max(x, 0), 1); }
Size IsNonzero(const Size& x) { return Min(Max(x, -x), 1); }
Size Truncated(const Size& x, const Size& divisor) {
  return Max(x, 0) / divisor - Max(-x, 0) / divisor;
}

using Formula = Size (*)(const Size&, const Size&);

// One of a single input gets it twice.
const std::map<std::string, Formula>& IntegerFormulas() {
  using X = const Size&;
  static const std::map<std::string, Formula> formulas = {
      {"Abs", [](X x, X) { return Max(x, -x); }},
      {"Add", [](X x, X y) { return x + y; }},
      {"And", [](X x, X y) { return Min(x, y); }},
      {"Div", Truncated},
      {"Equal", [](X x, X y) { return 1 - IsNonzero(x - y); }},
      {"FloorDiv", [](X x, X y) { return x / y; }},
      {"Greater", [](X x, X y) { return IsPositive(x - y); }},
      {"GreaterOrEqual", [](X x, X y) { return IsPositive(x - y + 1); }},
      {"Less", [](X x, X y) { return IsPositive(y - x); }},
      {"LessOrEqual", [](X x, X y) { return IsPositive(y - x + 1); }},
      {"Max", [](X x, X y) { return Max(x, y); }},
      {"Min", [](X x, X y) { return Min(x, y); }},
      {"Mod", [](X x, X y) { return x % y; }},
      {"Mul", [](X x, X y) { return x * y; }},
      {"Neg", [](X x, X) { return -x; }},
      {"Not", [](X x, X) { return 1 - x; }},
      {"Or", [](X x, X y) { return Max(x, y); }},
      {"Sub", [](X x, X y) { return x - y; }},
  };
  return formulas;
}

struct Fraction {
  Size numerator;
  int64_t denominator = 1;
};

// Exporters scale a size in floats and then round it. Binary fractions are exact there, and one
// last division by a constant cannot cross an integer.
std::optional<Fraction> OfFloats(const std::string& op, const Fraction& x, const Fraction& y) {
  if (op == "Floor") return Fraction{x.numerator / x.denominator};
  if (op == "Ceil") return Fraction{-(-x.numerator / x.denominator)};
  const int64_t both = CheckedMultiply(x.denominator, y.denominator);
  if (!std::has_single_bit(static_cast<uint64_t>(both))) return {};
  const Size left = x.numerator * y.denominator;
  const Size right = y.numerator * x.denominator;
  if (op == "Add") return Fraction{left + right, both};
  if (op == "Sub") return Fraction{left - right, both};
  if (op == "Mul") return Fraction{x.numerator * y.numerator, both};
  if (op == "Div" && right.IsConstant() && right.value() > 0) return Fraction{left, right.value()};
  return {};
}

// Narrow integers would wrap, which sizes do not.
bool HoldsSizes(DType dtype) {
  return dtype == Bool() || dtype == Int(32) || dtype == Int(64) || dtype == Float(32) ||
         dtype == Float(64);
}

std::optional<Fraction> FoldElement(const std::string& op, DType dtype, bool takes_floats,
                                    const std::vector<Fraction>& given) {
  const Size& x = given[0].numerator;
  if (op == "Cast" || op == "CastLike") {
    if (IsFloat(dtype)) return given[0];
    return Fraction{dtype == Bool() ? IsNonzero(x) : Truncated(x, given[0].denominator)};
  }
  if (takes_floats) return given.size() > 2 ? std::nullopt : OfFloats(op, given[0], given.back());
  if (op == "Where") return Fraction{x * given[1].numerator + (1 - x) * given[2].numerator};
  if (given.size() > 2 || !IntegerFormulas().contains(op)) return {};
  return Fraction{IntegerFormulas().at(op)(x, given.back().numerator)};
}

void FoldArithmetic(const Foldable& op, Value& result) {
  const DType dtype = result.variable.dtype();
  const int64_t count = Product(result.variable.shape()).value();
  std::vector<Fractions> operands;
  bool takes_floats = false;
  for (const std::optional<Value>& input : op.inputs) {
    if (!input) return;
    const std::optional<Fractions> operand = FractionsOf(*input);
    if (!operand) return;
    operands.push_back(*operand);
    takes_floats = IsFloat(input->variable.dtype());
  }
  if (!HoldsSizes(dtype)) return;
  if (op.arithmetic == "ReduceProd" && count == 1 && !IsFloat(dtype)) {
    result = WithFractions(result, {{Product(operands[0].numerators)}});
    return;
  }
  Fractions folded;
  for (int64_t i = 0; i < count; ++i) {
    std::vector<Fraction> given;
    for (const auto& [numerators, denominator] : operands) {
      if (numerators.size() != 1 && std::ssize(numerators) != count) return;
      given.push_back({numerators[i % numerators.size()], denominator});
    }
    const std::optional<Fraction> element = FoldElement(op.arithmetic, dtype, takes_floats, given);
    if (!element || (i > 0 && element->denominator != folded.denominator)) return;
    folded.numerators.push_back(element->numerator);
    folded.denominator = element->denominator;
  }
  result = WithFractions(result, folded);
}

}  // namespace

void Fold(const Foldable& op, Values& results) try {
  if (op.folding == Folding::kNever || !std::ranges::all_of(results, IsSmall)) return;
  bool all_constant = true;
  for (const std::optional<Value>& input : op.inputs) {
    if (input && !input->IsKnown()) return;
    all_constant &= !input || input->constant;
  }
  if (all_constant) {
    const std::vector<Tensor> outputs = Evaluate(op, op.inputs);
    for (size_t i = 0; i < results.size(); ++i) {
      NetBuilder b = results[i].variable.builder();
      results[i] = OfConstant(b, outputs[i]);
    }
  } else if (op.folding == Folding::kComputes) {
    FoldArithmetic(op, results[0]);
  } else {
    FoldMove(op, results);
  }
} catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  // An overflow or a bad index is left to the run, which may never reach this operator.
}

}  // namespace tenfuse::importing
