#include "runtime/plan.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "runtime/cuda/cublas.h"
#include "runtime/per_thread.h"
#include "support/check.h"
#include "support/text.h"

namespace tenfuse::runtime {

namespace {

struct LastBinding {
  uint64_t plan = 0;  // None if binding failed.
  Sizes sizes;
};

// No run starts within another.
const Sizes& BindOnThisThread(const Plan& plan, std::span<const Tensor> inputs) {
  auto& last = KeptOnThisThread<LastBinding>();
  plan.signature.BindInto(last.sizes, std::exchange(last.plan, 0) == plan.serial, inputs);
  last.plan = plan.serial;
  return last.sizes;
}

}  // namespace

uint64_t Plan::NewSerial() {
  static std::atomic<uint64_t> count = 0;
  return ++count;
}

const Plan::Variant& Choose(const Plan::Kernel& kernel, const Sizes& sizes) {
  return *std::find_if(kernel.begin(), kernel.end() - 1, [&](const Plan::Variant& variant) {
    return sizes[variant.margin] >= 0 && (!variant.library || cuda::HasCublas());
  });
}

bool OverlapsAny(const Tensor& tensor, std::span<const Tensor> others) {
  return std::ranges::any_of(others, [&](const Tensor& other) { return tensor.Overlaps(other); });
}

std::vector<Tensor> Plan::Run(std::span<const Tensor> inputs, Stream stream) const {
  const Sizes& sizes = BindOnThisThread(*this, inputs);
  std::vector<Tensor> outputs;
  outputs.reserve(signature.outputs.size());
  for (size_t i = 0; i < signature.outputs.size(); ++i) {
    outputs.push_back(backend->NewOutput(signature.outputs[i].dtype,
                                         signature.OutputShape(i, sizes), inputs, stream));
  }
  backend->Run(*this, sizes, inputs, outputs, stream);
  return outputs;
}

void Plan::Run(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
               Stream stream) const {
  const Sizes& sizes = BindOnThisThread(*this, inputs);
  signature.CheckOutputs(outputs, signature.outputs.size(), [&](size_t i) {
    return std::pair(signature.outputs[i].dtype, signature.OutputShape(i, sizes));
  });
  backend->Run(*this, sizes, inputs, outputs, stream);
}

int64_t Plan::TemporaryBytes(const Sizes& sizes) const {
  int64_t scratch = 0;
  for (const Kernel& kernel : kernels) {
    for (const Step& step : Choose(kernel, sizes).steps)
      scratch = std::max(scratch, backend->ScratchBytes(step, sizes));
  }
  return ArenaBytes(sizes) + scratch;
}

int64_t Plan::ArenaBytes(const Sizes& sizes) const {
  int64_t bytes = 0;
  for (const Kernel& kernel : kernels)
    bytes = std::max(bytes, sizes[Choose(kernel, sizes).arena_bytes]);
  return bytes;
}

void Plan::Throw(const Failure& failure) const {
  throw Error(FillBlanks(failure_messages[failure.message],
                         std::array{std::to_string(failure.shown), std::to_string(failure.bound)}));
}

}  // namespace tenfuse::runtime
