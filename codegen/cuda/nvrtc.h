#pragma once

#include <string>

#include "support/fields.h"

namespace tenfuse::codegen {

struct CudaTarget {
  int architecture = 0;  // 90 for sm_90.
  std::string compiler;  // Tells one build of NVRTC from another.
  TENFUSE_FIELDS(architecture, compiler)
};

struct Cubin {
  std::string image;
  std::string log;

  // The registers, spills and shared memory of one of its kernels, if the log gives them.
  std::string Resources(const std::string& kernel) const;
};

// Loads NVRTC, and throws an Error if it is missing or cannot compile for that.
CudaTarget GpuWith(int architecture);

Cubin CompileCuda(const std::string& source, const CudaTarget& target);

}  // namespace tenfuse::codegen
