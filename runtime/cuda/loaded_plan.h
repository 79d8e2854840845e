#pragma once

#include <map>

#include "runtime/cuda/backend.h"
#include "runtime/cuda/launcher.h"

namespace tenfuse::runtime::cuda {

// Whether kernels can use it where it is.
bool IsDirect(const Tensor& tensor);
// The one device of a call's tensors, or else the current one.
int DeviceOf(const Signature& signature, std::span<const Tensor> inputs,
             std::span<const Tensor> outputs);

// A plan's code and constants on one device.
class LoadedPlan {
 public:
  LoadedPlan(std::span<const Tensor> constants, const CudaCode& code, const Queue& caller);
  ~LoadedPlan();
  LoadedPlan(const LoadedPlan&) = delete;
  LoadedPlan& operator=(const LoadedPlan&) = delete;

  Handle function(size_t number) const { return functions_[number]; }
  Handle function(const std::string& name) const { return by_name_.at(name); }
  const std::vector<Tensor>& constants() const { return constants_; }
  Launcher& launcher() { return *launcher_; }

  // The tensor, or a copy of it that is direct.
  Tensor Import(const Tensor& tensor, Queue& queue) const;
  // Between tensors of one shape on the device, with any strides.
  void Copy(const Tensor& to, const Tensor& from, const Queue& queue) const;

 private:
  Handle Load(const std::string& cubin, int architecture);

  const Device& device_;
  std::vector<Owned> modules_;
  std::vector<Handle> functions_;
  std::map<std::string, Handle> by_name_;
  Handle strided_copy_ = nullptr;
  std::vector<Tensor> constants_;
  std::unique_ptr<Launcher> launcher_ = std::make_unique<Launcher>();
};

// Code, which is loaded on each device when it first runs there.
class Loadings {
 public:
  explicit Loadings(CudaCode code) : code_(std::move(code)) {}

  const CudaCode& code() const { return code_; }
  LoadedPlan& On(const Queue& queue, std::span<const Tensor> constants) const;

 private:
  CudaCode code_;
  mutable std::mutex mutex_;
  mutable std::map<int, LoadedPlan> loaded_;
};

}  // namespace tenfuse::runtime::cuda
