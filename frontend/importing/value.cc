#include "frontend/importing/value.h"

#include <cmath>

namespace tenfuse::importing {
namespace {

constexpr int64_t kMaxKnownElements = 1024;

template <typename T>
std::vector<T> Elements(const Tensor& tensor) {
  const Tensor converted = Converted(tensor, DTypeOf<T>());
  return {converted.data<T>(), converted.data<T>() + converted.size()};
}

// Floats with a short binary fraction, whose products with a size are exact.
std::optional<Fractions> ShortFractions(const Reals& reals) {
  constexpr int64_t kMaxDenominator = 256;
  constexpr double kMaxNumerator = 1 << 24;
  for (int64_t denominator = 1; denominator <= kMaxDenominator; denominator *= 2) {
    Fractions fractions{{}, denominator};
    for (const double real : reals) {
      const double numerator = real * static_cast<double>(denominator);
      if (std::trunc(numerator) == numerator && std::abs(numerator) <= kMaxNumerator)
        fractions.numerators.emplace_back(static_cast<int64_t>(numerator));
    }
    if (fractions.numerators.size() == reals.size()) return fractions;
  }
  return {};
}

}  // namespace

Tensor Converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  NetBuilder b;
  return Interpret(b.Build({b.Cast(b.Constant(tensor), dtype)}), {})[0];
}

Value OfConstant(NetBuilder& b, const Tensor& tensor) {
  Value value = b.Constant(tensor);
  if (tensor.size() <= kMaxKnownElements) value.constant = tensor.Clone();
  return value;
}

Value OfSizes(NetBuilder& b, DType dtype, const Integers& shape, const Shape& sizes) {
  if (const std::optional<Integers> constants = ConstantsOf(sizes))
    return OfConstant(b, Converted(Tensor::View(constants->data(), shape), dtype));
  Variables elements;
  for (const Size& size : sizes) elements.push_back(b.FillConstant({1}, size, "", dtype));
  Value value = b.Reshape(b.Concat(elements), {shape.begin(), shape.end()});
  value.fractions = {sizes};
  return value;
}

Value OfItems(NetBuilder& b, DType dtype, const Variables& items) {
  Value sequence = b.CreateArray(dtype, items);
  sequence.items = items;
  return sequence;
}

std::optional<Fractions> FractionsOf(const Value& value) {
  if (!value.constant) return value.fractions;
  if (IsFloat(value.constant->dtype())) return ShortFractions(Elements<double>(*value.constant));
  const Integers integers = Elements<int64_t>(*value.constant);
  if (value.constant->dtype() == UInt(64) &&
      std::ranges::any_of(integers, [](int64_t wrapped) { return wrapped < 0; }))
    return {};
  return Fractions{{integers.begin(), integers.end()}};
}

std::optional<Reals> RealsOf(const Value& value) {
  if (value.constant) return Elements<double>(*value.constant);
  if (!value.fractions) return {};
  Reals reals;
  for (const Size& numerator : value.fractions->numerators) {
    if (!numerator.IsConstant()) return {};
    const double real =
        static_cast<double>(numerator.value()) / static_cast<double>(value.fractions->denominator);
    reals.push_back(value.variable.dtype() == Float(32) ? static_cast<float>(real) : real);
  }
  return reals;
}

std::optional<Integers> ConstantsOf(const Shape& sizes) {
  Integers constants;
  for (const Size& size : sizes) {
    if (!size.IsConstant()) return {};
    constants.push_back(size.value());
  }
  return constants;
}

Variables VariablesOf(const Values& values) {
  Variables variables;
  for (const Value& value : values) variables.push_back(value.variable);
  return variables;
}

}  // namespace tenfuse::importing
