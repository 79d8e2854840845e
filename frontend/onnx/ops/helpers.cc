#include "frontend/onnx/ops/helpers.h"

namespace tenfuse::onnx {

int64_t ConstantDim(const Variable& x, int64_t axis) {
  const Size size = Dim(x, axis);
  if (!size.IsConstant())
    Fail("axis {} needs a constant size, which `shapes` can give; got {}", axis, size.ToString());
  return size.value();
}

Translator Widened(const Translator& translate) {
  return [=](Node& node) {
    const DType dtype = node[0].dtype();
    if (!IsHalf(dtype)) return translate(node);
    const Inputs given = node.inputs;
    for (std::optional<Value>& input : node.inputs) {
      if (input) input->variable = As(input->variable, Wide(input->variable.dtype()));
    }
    Results results = translate(node);
    node.inputs = given;
    for (Value& result : results) {
      if (result.variable.dtype() == Float(32)) result = As(result.variable, dtype);
    }
    return results;
  };
}

}  // namespace tenfuse::onnx
