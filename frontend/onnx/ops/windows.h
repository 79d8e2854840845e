#pragma once

#include "frontend/onnx/ops/helpers.h"

namespace tenfuse::onnx {

// The attributes that convolutions and pools share, with one entry for each spatial axis.
struct Windows {
  Windows(Node& n, Shape kernel_shape);

  Size Span(size_t k) const { return (kernel[k] - 1) * dilations[k] + 1; }
  // Splits a total between `before` and `after`, as `auto_pad` says.
  void Share(size_t k, const Size& total);
  // Works out the padding that `auto_pad` asks for around an input.
  void FitTo(const Variable& x);

  Shape kernel;
  Shape strides;
  Shape dilations;
  Shape before;
  Shape after;
  std::string auto_pad;
};

// The convolution of a Conv node, or of one of its quantised kin, without the bias.
Variable Convolved(Node& n, const Variable& x, const Variable& weights);

}  // namespace tenfuse::onnx
