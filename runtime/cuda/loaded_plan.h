#pragma once

#include "runtime/cuda/backend.h"
#include "runtime/cuda/launcher.h"

namespace tenfuse::runtime::cuda {

// A plan's code and constants on one device.
class LoadedPlan {
 public:
  LoadedPlan(const Plan& plan, const CudaCode& code, const Queue& caller);
  ~LoadedPlan();
  LoadedPlan(const LoadedPlan&) = delete;
  LoadedPlan& operator=(const LoadedPlan&) = delete;

  Handle function(size_t number) const { return functions_[number]; }
  const std::vector<Tensor>& constants() const { return constants_; }
  Launcher& launcher() { return *launcher_; }

  // Between tensors of one shape on the device, with any strides.
  void Copy(const Tensor& to, const Tensor& from, const Queue& queue) const;

 private:
  Handle Load(const std::string& cubin, int architecture);

  const Device& device_;
  std::vector<Owned> modules_;
  std::vector<Handle> functions_;
  Handle strided_copy_ = nullptr;
  std::vector<Tensor> constants_;
  std::unique_ptr<Launcher> launcher_ = std::make_unique<Launcher>();
};

}  // namespace tenfuse::runtime::cuda
