#pragma once

#include "frontend/importing/helpers.h"
#include "frontend/onnx/operators.h"

namespace tenfuse::onnx {

int64_t ConstantDim(const Variable& x, int64_t axis);
// Computes on 16-bit floats in float32, so that a formula of several steps rounds once.
Translator Widened(const Translator& translate);

}  // namespace tenfuse::onnx
