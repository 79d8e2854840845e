#pragma once

#include "frontend/onnx/operators.h"

namespace tenfuse::onnx {

// Works out the elements of a node's small results, if those of its inputs are known. This is what
// turns a model's computations on shapes into size expressions.
void Fold(const Operator& op, const Node& node, Values& results);

}  // namespace tenfuse::onnx
