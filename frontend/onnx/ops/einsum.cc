// Einsum, as a chain of batched matrix products.
#include "frontend/onnx/ops/helpers.h"

namespace tenfuse::onnx {
namespace {

// A tensor with a label for each axis. Those that an ellipsis stands for count down to 1.
struct Term {
  Variable x;
  std::string labels;

  bool Has(char label) const { return labels.find(label) != std::string::npos; }
  Shape SizesOf(const std::string& wanted) const {
    Shape sizes;
    for (const char label : wanted) sizes.push_back(x.shape()[labels.find(label)]);
    return sizes;
  }
  // `order` is a permutation of the labels.
  Variable Arranged(const std::string& order) const {
    Integers axes;
    for (const char label : order) axes.push_back(static_cast<int64_t>(labels.find(label)));
    return x.builder().Transpose(x, axes);
  }
};

template <typename Test>
std::string Filtered(const std::string& labels, const Test& test) {
  std::string kept;
  for (const char label : labels) {
    if (test(label) && kept.find(label) == std::string::npos) kept += label;
  }
  return kept;
}

std::string Expanded(std::string labels, int64_t hidden) {
  const size_t dots = labels.find("...");
  if (dots != std::string::npos) labels.erase(dots, 3);
  if (!std::ranges::all_of(labels, [](unsigned char label) { return std::isalpha(label); }))
    Fail("'{}' is not a list of letters", labels);
  for (char axis = 1; dots != std::string::npos && axis <= hidden; ++axis)
    labels.insert(dots, 1, axis);
  return labels;
}

// Takes diagonals, and sums over the labels that nothing else needs.
Term Simplified(const Term& term, const std::string& needed) {
  NetBuilder b = term.x.builder();
  const std::string once = Filtered(term.labels, [](char) { return true; });
  Variable x = term.x;
  for (int64_t axis = 0; axis < Rank(x); ++axis)
    x = WithSize(x, axis, term.SizesOf(term.labels)[axis]);
  const Variable diagonal = b.Compute(term.SizesOf(once), [&](const Variables& i) {
    Variables indices;
    for (const char label : term.labels) indices.push_back(i[once.find(label)]);
    return At(x, indices);
  });
  Integers summed;
  const auto is_needed = [&](char label) { return needed.find(label) != std::string::npos; };
  for (int64_t axis = 0; axis < std::ssize(once); ++axis) {
    if (!is_needed(once[axis])) summed.push_back(axis);
  }
  return {summed.empty() ? diagonal : b.ReduceSum(diagonal, summed), Filtered(once, is_needed)};
}

Term Multiplied(const Term& left, const Term& right, const std::string& needed) {
  const auto is_needed = [&](char label) { return needed.find(label) != std::string::npos; };
  const std::string batch =
      Filtered(left.labels, [&](char c) { return right.Has(c) && is_needed(c); });
  const std::string inner =
      Filtered(left.labels, [&](char c) { return right.Has(c) && !is_needed(c); });
  const std::string rows = Filtered(left.labels, [&](char c) { return !right.Has(c); });
  const std::string columns = Filtered(right.labels, [&](char c) { return !left.Has(c); });
  const auto matrices = [&](const Term& term, const std::string& down, const std::string& across) {
    return Reshaped(
        term.Arranged(batch + down + across),
        Joined(term.SizesOf(batch), {Product(term.SizesOf(down)), Product(term.SizesOf(across))}));
  };
  const Variable product =
      left.x.builder().Matmul(matrices(left, rows, inner), matrices(right, inner, columns));
  const Shape shape =
      Joined(Joined(Part(product.shape(), 0, std::ssize(batch)), left.SizesOf(rows)),
             right.SizesOf(columns));
  return {Reshaped(product, shape), batch + rows + columns};
}

Results Einsum(Node& n) {
  auto equation = n.Get<std::string>("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string rest = equation.substr(0, arrow) + ",";
  if (std::ranges::count(rest, ',') != std::ssize(n.inputs) || n.inputs.empty())
    Fail("'{}' does not have {} operands", equation, n.inputs.size());
  std::vector<Term> terms;
  std::string all;
  int64_t most_hidden = 0;
  for (const Value& input : n.From(0)) {
    const std::string text = rest.substr(0, rest.find(','));
    rest.erase(0, text.size() + 1);
    const int64_t hidden = Rank(input.variable) - std::ssize(Expanded(text, 0));
    const Term& term = terms.emplace_back(Term{input.variable, Expanded(text, hidden)});
    if (std::ssize(term.labels) != Rank(term.x))
      Fail("'{}' does not suit rank {}", text, Rank(term.x));
    most_hidden = std::max(most_hidden, hidden);
    all += term.labels;
  }
  std::string single =
      Filtered(all, [&](char c) { return c >= 'A' && std::ranges::count(all, c) == 1; });
  std::ranges::sort(single);
  const std::string output = Expanded(
      arrow == std::string::npos ? "..." + single : equation.substr(arrow + 2), most_hidden);
  if (output != Filtered(output, [&](char c) { return all.find(c) != std::string::npos; }))
    Fail("the output of '{}' repeats a label, or has one that no operand has", equation);

  std::string later = all.substr(terms[0].labels.size()) + output;
  Term result = Simplified(terms[0], later);
  for (const Term& term : Part(terms, 1)) {
    later.erase(0, term.labels.size());
    result = Multiplied(result, Simplified(term, result.labels + later), later);
  }
  return result.Arranged(output);
}

}  // namespace

void AddEinsum(Table& table) { table["Einsum"] = {Einsum}; }

}  // namespace tenfuse::onnx
