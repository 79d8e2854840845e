#include "runtime/cuda/loaded_plan.h"

#include <algorithm>
#include <array>

#include "support/check.h"

namespace tenfuse::runtime::cuda {
namespace {

// The argument of the kernel in codegen::StridedCopySource.
struct StridedCopy {
  void* to;
  const void* from;
  int64_t count;
  int64_t bytes;
  int64_t rank;
  std::array<int64_t, kMaxRank> shape;
  std::array<int64_t, kMaxRank> to_strides;
  std::array<int64_t, kMaxRank> from_strides;
};
static_assert(kMaxRank == 32, "the kernel's arrays have this length");

constexpr uintptr_t kPackBytes = 16;

}  // namespace

bool IsDirect(const Tensor& tensor) {
  return tensor.IsOnDevice() && tensor.IsContiguous() &&
         reinterpret_cast<uintptr_t>(tensor.data()) % kPackBytes == 0;
}

int DeviceOf(const Signature& signature, std::span<const Tensor> inputs,
             std::span<const Tensor> outputs) {
  int device = Tensor::kHost;
  for (size_t i = 0; i < inputs.size() + outputs.size(); ++i) {
    const Tensor& tensor = i < inputs.size() ? inputs[i] : outputs[i - inputs.size()];
    const auto name = [&] {
      return i < inputs.size() ? fmt::format("input '{}'", signature.inputs[i].name)
                               : fmt::format("out[{}]", i - inputs.size());
    };
    if (!tensor.IsOnDevice()) continue;
    if (device != Tensor::kHost && tensor.device() != device) {
      Fail("{} is on CUDA device {}, but an earlier array is on device {}", name(), tensor.device(),
           device);
    }
    device = tensor.device();
    auto low_bits = reinterpret_cast<intptr_t>(tensor.data());
    if (!tensor.IsContiguous()) {
      for (const int64_t stride : tensor.Strides()) low_bits |= stride;
    }
    if (low_bits % ByteSize(tensor.dtype()) != 0)
      Fail("{} is on a device, where each element must be aligned to its size", name());
  }
  return device != Tensor::kHost ? device : CurrentDevice();
}

LoadedPlan::LoadedPlan(std::span<const Tensor> constants, const CudaCode& code, const Queue& caller)
    : device_(Device::Get(caller.device())) {
  caller.RequireNoCapture();
  for (const auto& cubin : code.cubins) Load(*cubin, code.architecture);
  for (const CudaCode::Kernel& kernel : code.kernels) {
    TheDriver().cuModuleGetFunction(&functions_.emplace_back(), modules_[kernel.cubin].get(),
                                    kernel.name.c_str());
    by_name_[kernel.name] = functions_.back();
  }
  TheDriver().cuModuleGetFunction(&strided_copy_, Load(*code.strided_copy, code.architecture),
                                  "strided_copy");
  // They outlive the caller's stream, and any stream may read them.
  Queue queue(device_.number, {});
  for (const Tensor& constant : constants) constants_.push_back(queue.Upload(constant));
  if (queue.TouchesHost()) queue.Wait();
}

LoadedPlan::~LoadedPlan() {
  const InContext current(device_);
  // Some stream may still be running the kernels.
  TheDriver().cuCtxSynchronize.unchecked();
  launcher_.reset();
  modules_.clear();
}

Handle LoadedPlan::Load(const std::string& cubin, int architecture) {
  const Driver& driver = TheDriver();
  Handle module = nullptr;
  const int result = driver.cuModuleLoadData.unchecked(&module, cubin.data());
  if (result == kNoBinaryForGpu) {
    Fail("the program was compiled for sm_{}, but CUDA device {} is sm_{}", architecture,
         device_.number, ArchitectureOf(device_.number));
  }
  Succeed(result, driver.cuModuleLoadData.name);
  return modules_.emplace_back(module, driver.cuModuleUnload.unchecked).get();
}

Tensor LoadedPlan::Import(const Tensor& tensor, Queue& queue) const {
  if (!tensor.IsOnDevice()) return queue.Upload(tensor);
  if (IsDirect(tensor)) return tensor;
  Tensor copy = queue.Empty(tensor.dtype(), tensor.shape());
  Copy(copy, tensor, queue);
  return copy;
}

LoadedPlan& Loadings::On(const Queue& queue, std::span<const Tensor> constants) const {
  const std::scoped_lock lock(mutex_);
  return loaded_.try_emplace(queue.device(), constants, code_, queue).first->second;
}

void LoadedPlan::Copy(const Tensor& to, const Tensor& from, const Queue& queue) const {
  constexpr unsigned kThreads = 256;
  constexpr int64_t kMostBlocks = 1 << 16;
  if (to.size() == 0) return;
  StridedCopy copy{to.data(), from.data(), to.size(), ByteSize(to.dtype()), std::ssize(to.shape())};
  std::ranges::copy(to.shape(), copy.shape.begin());
  std::ranges::copy(to.Strides(), copy.to_strides.begin());
  std::ranges::copy(from.Strides(), copy.from_strides.begin());
  void* argument = &copy;
  const auto blocks =
      static_cast<unsigned>(std::min((to.size() + kThreads - 1) / kThreads, kMostBlocks));
  TheDriver().cuLaunchKernel(strided_copy_, blocks, 1, 1, kThreads, 1, 1, 0, queue.stream(),
                             &argument, nullptr);
}

}  // namespace tenfuse::runtime::cuda
