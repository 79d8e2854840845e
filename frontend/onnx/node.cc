#include "frontend/onnx/node.h"

#include <tenfuse/onnx.h>

#include "frontend/onnx/scope.h"
#include "support/text.h"

namespace tenfuse::onnx {

Node::Node(NetBuilder builder, Scope& scope, const StoredNode& stored, Inputs inputs)
    : b(std::move(builder)),
      inputs(std::move(inputs)),
      scope_(scope),
      stored_(stored),
      attributes_(scope.Resolve(stored.attributes)) {}

int64_t Node::opset() const { return scope_.opset(); }

bool Node::Wants(size_t output) const {
  return output < output_count() && !stored_.outputs[output].empty();
}

bool Node::Has(size_t input) {
  inputs_read_ = std::max(inputs_read_, input + 1);
  return input < inputs.size() && inputs[input];
}

const Value& Node::ValueOf(size_t input) {
  if (!Has(input)) Fail("input {} is missing", input);
  return *inputs[input];  // NOLINT(bugprone-unchecked-optional-access)
}

Variable Node::OfRank(size_t input, int64_t rank) {
  Variable x = (*this)[input];
  if (std::ssize(x.shape()) != rank)
    Fail("input {} must have rank {}, got rank {}", input, rank, x.shape().size());
  return x;
}

std::optional<Variable> Node::Optional(size_t input) {
  return Has(input) ? std::optional((*this)[input]) : std::nullopt;
}

Values Node::From(size_t first_input) {
  Values values;
  for (size_t i = first_input; i < inputs.size(); ++i) values.push_back(ValueOf(i));
  return values;
}

void Node::RefuseUnknown(size_t input, std::string_view wanted) {
  const std::string& source = ValueOf(input).source;
  const std::string rule =
      fmt::format("'{}' must hold {} when importing", stored_.inputs[input], wanted);
  if (source.empty()) throw Error(rule);
  throw ConstantNeeded(
      fmt::format("{}, but it depends on the values of input '{}', which `constants` can fix", rule,
                  source),
      source);
}

Shape Node::Sizes(size_t input) {
  const std::optional<Fractions> fractions = FractionsOf(ValueOf(input));
  if (!fractions || fractions->denominator != 1)
    RefuseUnknown(input, "integers or sizes that are known");
  return fractions->numerators;
}

Integers Node::Constants(size_t input) {
  const std::optional<Integers> constants = ConstantsOf(Sizes(input));
  if (!constants) RefuseUnknown(input, "constants, not symbolic sizes,");
  return *constants;
}

Reals Node::Numbers(size_t input) {
  const std::optional<Reals> reals = RealsOf(ValueOf(input));
  if (!reals) RefuseUnknown(input, "constants that are known");
  return *reals;
}

Shape Node::Sizes(std::string_view attribute, size_t input) {
  if (Has(input)) return Sizes(input);
  const Integers integers = Ints(attribute);
  return {integers.begin(), integers.end()};
}

Integers Node::Constants(std::string_view attribute, size_t input) {
  return Has(input) ? Constants(input) : Ints(attribute);
}

int64_t Node::Positive(std::string_view name, std::optional<int64_t> fallback) {
  const int64_t value = Int(name, fallback);
  if (value < 1 || value > kMaxSize)
    Fail("attribute '{}' must be in [1, 2^48], got {}", name, value);
  return value;
}

bool Node::Flag(std::string_view name, bool fallback) {
  const int64_t value = Int(name, fallback);
  if (value != 0 && value != 1) Fail("attribute '{}' must be 0 or 1, got {}", name, value);
  return value == 1;
}

std::string Node::Choice(std::string_view name, const Names& choices) {
  std::string given = Get<std::string>(name, choices[0]);
  if (!std::ranges::contains(choices, given))
    Fail("{}='{}' is not supported; the choices are {}", name, given, Join(choices));
  return given;
}

DType Node::Type(std::string_view name, std::optional<DType> fallback) {
  return fallback && !Has(name) ? *fallback : ToDType(Int(name));
}

Value Node::Stored(std::string_view name) {
  return scope_.weights().Load(b, *Get<std::shared_ptr<const StoredTensor>>(name));
}

const Graph& Node::Subgraph(std::string_view name) {
  return *Get<std::shared_ptr<const Graph>>(name);
}

Values Node::Run(const Graph& subgraph, const Values& arguments) {
  return scope_.RunSubgraph(subgraph, arguments);
}

void Node::RequireAllRead() const {
  for (const auto& [name, value] : attributes_) {
    if (!read_.contains(name)) Fail("attribute '{}' is not supported", name);
  }
  for (size_t i = inputs_read_; i < inputs.size(); ++i) {
    if (inputs[i]) Fail("input {} is not supported", i);
  }
}

}  // namespace tenfuse::onnx
