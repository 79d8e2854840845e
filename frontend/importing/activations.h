#pragma once

#include <tenfuse/net_builder.h>

// Activations that models have as operators, and the builder does not.
namespace tenfuse::importing {

inline Variable Elu(const Variable& x, double alpha) {
  return x.builder().Select(x < 0, x.builder().Expm1(x) * alpha, x);
}

inline Variable HardSigmoid(const Variable& x, double slope, double offset) {
  return x.builder().Clip(x * slope + offset, 0, 1);
}

inline Variable LeakyRelu(const Variable& x, const Operand& slope) {
  return x.builder().Select(x < 0, x * slope, x);
}

inline Variable Softplus(const Variable& x) {
  NetBuilder b = x.builder();
  return b.Relu(x) + b.Log1p(b.Exp(-b.Abs(x)));
}

}  // namespace tenfuse::importing
