#pragma once

#include <tenfuse/onnx.h>

#include "frontend/onnx/scope.h"

namespace tenfuse::onnx {

// Creates the program's inputs in the model's order, apart from those that have an initializer.
void BindInputs(const Graph& graph, const OnnxOptions& options, NetBuilder& b, Scope& scope);

}  // namespace tenfuse::onnx
