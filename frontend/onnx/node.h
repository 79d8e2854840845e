#pragma once

#include <set>

#include "frontend/onnx/model.h"
#include "support/check.h"

// What an operator's translation is written with.
namespace tenfuse::onnx {

class Scope;

// One node being translated. It notes what is read, so that no attribute or input is ignored.
class Node {
 public:
  Node(NetBuilder builder, Scope& scope, const StoredNode& stored, Inputs inputs);

  const std::string& op() const { return stored_.op; }
  int64_t opset() const;
  size_t output_count() const { return stored_.outputs.size(); }
  bool Wants(size_t output) const;

  bool Has(size_t input);
  const Value& ValueOf(size_t input);
  Variable operator[](size_t input) { return ValueOf(input).variable; }
  Variable OfRank(size_t input, int64_t rank);
  std::optional<Variable> Optional(size_t input);
  Values From(size_t first_input);

  // The elements of an input, which must be known when importing.
  Shape Sizes(size_t input);
  Size OneSize(size_t input) { return Only(Sizes(input), input); }
  Integers Constants(size_t input);
  int64_t OneConstant(size_t input) { return Only(Constants(input), input); }
  Reals Numbers(size_t input);
  double OneNumber(size_t input) { return Only(Numbers(input), input); }
  // A list that later opsets moved from an attribute to an input. Empty if it is neither.
  Shape Sizes(std::string_view attribute, size_t input);
  Integers Constants(std::string_view attribute, size_t input);

  bool Has(std::string_view attribute) const { return attributes_.contains(attribute); }
  // With no fallback, the attribute is required.
  template <typename T>
  T Get(std::string_view name, const std::optional<T>& fallback = {}) {
    const auto found = attributes_.find(name);
    if (found == attributes_.end()) {
      if (!fallback) Fail("attribute '{}' is missing", name);
      return *fallback;
    }
    read_.insert(found->first);
    if (!std::holds_alternative<T>(found->second)) Fail("attribute '{}' has the wrong type", name);
    return std::get<T>(found->second);
  }
  int64_t Int(std::string_view name, std::optional<int64_t> fallback = {}) {
    return Get(name, fallback);
  }
  int64_t Positive(std::string_view name, std::optional<int64_t> fallback = {});
  bool Flag(std::string_view name, bool fallback = false);
  double Real(std::string_view name, std::optional<double> fallback = {}) {
    return Get(name, fallback);
  }
  Integers Ints(std::string_view name, const Integers& fallback = {}) {
    return Get<Integers>(name, fallback);
  }
  // The first choice is the default.
  std::string Choice(std::string_view name, const Names& choices);
  DType Type(std::string_view name, std::optional<DType> fallback = {});
  Value Stored(std::string_view name);
  const Graph& Subgraph(std::string_view name);
  // For one that cannot change the result.
  void Ignore(std::string_view name) { read_.emplace(name); }

  Values Run(const Graph& subgraph, const Values& arguments);
  const Attributes& attributes() const { return attributes_; }
  void RequireAllRead() const;

  NetBuilder b;
  Inputs inputs;

 private:
  [[noreturn]] void RefuseUnknown(size_t input, std::string_view wanted);
  template <typename T>
  static T Only(const std::vector<T>& elements, size_t input) {
    if (elements.size() != 1)
      Fail("input {} must have one element, got {}", input, elements.size());
    return elements[0];
  }

  Scope& scope_;
  const StoredNode& stored_;
  Attributes attributes_;
  std::set<std::string, std::less<>> read_;
  size_t inputs_read_ = 0;
};

using Translator = std::function<Results(Node&)>;

}  // namespace tenfuse::onnx
