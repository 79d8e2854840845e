#pragma once

#include <string>

namespace tenfuse::codegen {

struct CudaTarget {
  int architecture = 0;  // 90 for sm_90.
};

struct Cubin {
  std::string image;
  std::string log;

  // The registers, spills and shared memory of one of its kernels, if the log gives them.
  std::string Resources(const std::string& kernel) const;
};

// Loads NVRTC, and throws an Error if it is missing or cannot compile for the target.
void RequireNvrtc(CudaTarget target);

Cubin CompileCuda(const std::string& source, CudaTarget target);

}  // namespace tenfuse::codegen
