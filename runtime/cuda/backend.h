#pragma once

#include "runtime/plan.h"

namespace tenfuse::runtime {

std::unique_ptr<Backend> MakeCudaBackend(CudaCode code);

}  // namespace tenfuse::runtime
