#pragma once

#include "runtime/plan.h"

namespace tenfuse::runtime {

// Plain data. Nothing reaches the driver until a plan first runs.
struct CudaCode {
  struct Kernel {
    size_t cubin;
    std::string name;
  };

  int architecture = 0;
  std::vector<std::shared_ptr<const std::string>> cubins;
  std::vector<Kernel> kernels;  // For each of the plan's functions.
  std::shared_ptr<const std::string> strided_copy;
  bool has_checks = false;
};

std::unique_ptr<Backend> MakeCudaBackend(CudaCode code);

}  // namespace tenfuse::runtime
