#pragma once

#include <tenfuse/net_builder.h>

#include <algorithm>

namespace tenfuse::importing {

using Integers = std::vector<int64_t>;
using Reals = std::vector<double>;
using Names = std::vector<std::string>;
using Variables = NetBuilder::Variables;

// Numbers that follow from the inputs' sizes. The denominator is 1 unless they are floats.
struct Fractions {
  Shape numerators;
  int64_t denominator = 1;
};

// What a name in a model stands for, and what is known of it when importing.
struct Value {
  Value(Variable variable)  // NOLINT(google-explicit-constructor)
      : variable(std::move(variable)) {}

  bool IsKnown() const { return constant || fractions; }

  Variable variable;
  std::optional<Tensor> constant;      // Weights are too large to be kept here.
  std::optional<Fractions> fractions;  // If any element is symbolic.
  Variables items;                     // Of a sequence, if its length is known.
  std::optional<Variable> logarithm;   // Of a sum, from before it was rounded.
  std::string source;                  // An input of the model on whose values it depends.
};
using Values = std::vector<Value>;
// Of an operator. One that is left out is empty.
using Inputs = std::vector<std::optional<Value>>;

// An operator's outputs in order. It may end before those that nothing wants.
struct Results : Values {
  // NOLINTBEGIN(google-explicit-constructor)
  Results(const Variable& only) : Values{only} {}
  Results(const Value& only) : Values{only} {}
  Results(const Variables& all) : Values(all.begin(), all.end()) {}
  Results(Values all) : Values(std::move(all)) {}
  // NOLINTEND(google-explicit-constructor)
  Results(std::initializer_list<Value> all) : Values(all) {}
};

Tensor Converted(const Tensor& tensor, DType dtype);

Value OfConstant(NetBuilder& b, const Tensor& tensor);
// Takes one size for each element.
Value OfSizes(NetBuilder& b, DType dtype, const Integers& shape, const Shape& sizes);
Value OfItems(NetBuilder& b, DType dtype, const Variables& items);

// The elements, if they are known and have this form.
std::optional<Fractions> FractionsOf(const Value& value);
std::optional<Reals> RealsOf(const Value& value);

// Empty if any is symbolic.
std::optional<Integers> ConstantsOf(const Shape& sizes);
Variables VariablesOf(const Values& values);

}  // namespace tenfuse::importing
