#pragma once

#include <functional>

#include "frontend/paddle/model.h"

// What an operator's translation is written with.
namespace tenfuse::paddle {

class Scope;

// One operation being translated. It hides whether an argument is a tensor, a list of tensors or
// an attribute, and it notes what is read, so that nothing is ignored.
class Node {
 public:
  using Key = std::string_view;

  // `arguments` is that of its Operator.
  Node(Scope& scope, const Operation& stored, std::string_view arguments);

  bool Has(Key name) const { return IsTensor(name) || attributes_.contains(name); }
  bool IsTensor(Key name) const { return tensors_.contains(name); }
  // Whether its elements are known when importing.
  bool IsKnown(Key name);

  Values List(Key name);
  Value ValueOf(Key name) { return Only(List(name), name); }
  Variable operator[](Key name) { return ValueOf(name).variable; }
  std::optional<Variable> Optional(Key name);
  // One element as a 0-D tensor, which need not be known.
  Variable Number(Key name, DType dtype);

  // A list that is left out is empty. Sizes that depend on data cannot be negative.
  Shape Sizes(Key name);
  Size OneSize(Key name) { return Only(Sizes(name), name); }
  // These must be known. With no fallback, a single one is required.
  Integers Ints(Key name);
  int64_t Int(Key name, std::optional<int64_t> fallback = {});
  bool Flag(Key name, bool fallback = false) { return Int(name, fallback) != 0; }
  Reals Numbers(Key name);
  double Real(Key name, std::optional<double> fallback = {});
  // An integer keeps all its bits.
  Operand Literal(Key name);
  std::string Text(Key name, const std::optional<std::string>& fallback = {});
  DType Type(Key name, std::optional<DType> fallback = {});
  bool IsChannelsLast();
  // The tensor that the attributes "values" and "shape" spell out.
  Value Elements(DType dtype);

  // For those that cannot change the result.
  void Ignore(std::initializer_list<Key> names) { read_.insert(names.begin(), names.end()); }
  void RequireAllRead() const;

  NetBuilder b;
  Scope& scope;
  const Operation& stored;
  Inputs inputs;  // All the tensors, in the order of the arguments.

 private:
  void AddTensors(const std::string& name, const Names& variables);
  template <typename T>
  const T* Find(Key name);
  template <typename T>
  static T Only(const std::vector<T>& elements, Key name) {
    RequireOne(elements.size(), name);
    return elements[0];
  }
  static void RequireOne(size_t count, Key name);

  std::map<std::string, std::vector<size_t>, std::less<>> tensors_;  // Positions in `inputs`.
  Attributes attributes_;
  std::set<Key> read_;
};

using Translator = std::function<Results(Node&)>;

}  // namespace tenfuse::paddle
