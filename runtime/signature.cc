#include "runtime/signature.h"

#include "support/arithmetic.h"
#include "support/text.h"

namespace tenfuse::runtime {
namespace {

int64_t Evaluate(SizeInstruction::Kind kind, int64_t a, int64_t b) {
  using enum SizeInstruction::Kind;
  switch (kind) {
    case kAdd: return CheckedAdd(a, b);
    case kMultiply: return CheckedMultiply(a, b);
    case kQuotient: return FloorQuotient(a, b);
    case kRemainder: return FloorRemainder(a, b);
    case kMin: return std::min(a, b);
    case kMax: return std::max(a, b);
    case kNotOne: return a != 1;
    case kPowerOfTwo: return PowerOfTwoCeiling(a);
    default: return a == 1 ? b : a;
  }
}

std::string Declared(const Signature::Input& input) {
  return "[" + Join(input.shape, ", ", [](const auto& dimension) { return dimension.text; }) + "]";
}

[[noreturn]] void RefuseSize(const Signature& signature, const Signature::Input& input,
                             const Signature::Dimension& dimension, const Tensor& tensor,
                             int64_t wanted) {
  std::string because;
  if (dimension.text != std::to_string(wanted))
    because = fmt::format(", where {} is {}", dimension.text, wanted);
  for (const Signature::Input& other : signature.inputs) {
    for (const Signature::Dimension& source : other.shape) {
      if (source.binds && source.slot == dimension.slot)
        because += fmt::format(" from input '{}'", other.name);
    }
  }
  Fail("input '{}' must have shape {}{}, got {}", input.name, Declared(input), because,
       ListText(tensor.shape()));
}

}  // namespace

void Signature::BindInto(Sizes& sizes, bool from_earlier_call, std::span<const Tensor> tensors,
                         std::span<const int64_t> given) const {
  if (tensors.size() != inputs.size()) {
    Fail("the program takes {} inputs ({}), got {}", inputs.size(),
         Join(inputs, ", ", [](const Input& input) { return input.name; }), tensors.size());
  }
  bool is_current = from_earlier_call;
  if (!from_earlier_call) sizes = initial_sizes;
  for (size_t i = 0; !given.empty() && i < symbols.size(); ++i)
    sizes[symbols[i].first] = given[symbols[i].second];
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Input& input = inputs[i];
    const Tensor& tensor = tensors[i];
    if (tensor.kind() != Tensor::Kind::kDense)
      Fail("input '{}' must be a dense tensor", input.name);
    if (tensor.dtype() != input.dtype) {
      Fail("input '{}' must have dtype {}, got {}", input.name, Name(input.dtype),
           Name(tensor.dtype()));
    }
    if (tensor.shape().size() != input.shape.size()) {
      Fail("input '{}' must have rank {} and shape {}, got rank {} and shape {}", input.name,
           input.shape.size(), Declared(input), tensor.shape().size(), ListText(tensor.shape()));
    }
    if (tensor.IsOnDevice() && !takes_device_memory) {
      Fail(
          "input '{}' must be in the CPU's memory, unless the program is compiled for target "
          "'cuda'",
          input.name);
    }
    if (!tensor.data() && (tensor.size() > 0 || input.shape.empty()))
      Fail("input '{}' has no data", input.name);
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      const int64_t size = tensor.shape()[axis];
      if (input.shape[axis].binds)
        is_current &= std::exchange(sizes[input.shape[axis].slot], size) == size;
    }
  }
  if (!is_current) {
    for (const auto& [kind, result, a, b] : instructions)
      sizes[result] = Evaluate(kind, sizes[a], sizes[b]);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (size_t axis = 0; axis < inputs[i].shape.size(); ++axis) {
      const Dimension& dimension = inputs[i].shape[axis];
      const int64_t wanted = sizes[dimension.slot];
      if (tensors[i].shape()[axis] != wanted)
        RefuseSize(*this, inputs[i], dimension, tensors[i], wanted);
    }
  }
  for (const Requirement& requirement : requirements) {
    if (sizes[requirement.margin] >= 0) continue;
    std::vector<std::string> values;
    values.reserve(requirement.blanks.size());
    for (const Slot slot : requirement.blanks) values.push_back(std::to_string(sizes[slot]));
    throw Error(FillBlanks(requirement.message, values));
  }
}

void Signature::CheckOutputs(
    std::span<const Tensor> buffers, size_t count,
    const std::function<std::pair<DType, Tensor::Dims>(size_t)>& type) const {
  if (buffers.size() != count) Fail("out must hold {} buffers, got {}", count, buffers.size());
  for (size_t i = 0; i < count; ++i) {
    const Tensor& output = buffers[i];
    const auto [dtype, shape] = type(i);
    if (output.dtype() != dtype || output.shape() != shape) {
      Fail("out[{}] must have dtype {} and shape {}, got {} and {}", i, Name(dtype),
           ListText(shape), Name(output.dtype()), ListText(output.shape()));
    }
    if (output.IsOnDevice() && !takes_device_memory) Fail("out[{}] must be in the CPU's memory", i);
    if (!output.IsWritable()) Fail("out[{}] is read-only", i);
    if (!output.data() && (output.size() > 0 || shape.empty())) Fail("out[{}] has no data", i);
    // Strided views may interleave, as the columns of one array do.
    for (size_t k = 0; k < i; ++k) {
      if (output.IsContiguous() && buffers[k].IsContiguous() && output.Overlaps(buffers[k])) {
        Fail("out[{}] and out[{}] share memory", k, i);
      }
    }
  }
}

Tensor::Dims Signature::OutputShape(size_t output, const Sizes& sizes) const {
  Tensor::Dims shape;
  shape.reserve(outputs[output].shape.size());
  for (const Slot slot : outputs[output].shape) shape.push_back(sizes[slot]);
  return shape;
}

}  // namespace tenfuse::runtime
