#pragma once

#include "runtime/plan.h"

namespace tenfuse::runtime {

std::unique_ptr<Backend> MakeCpuBackend(const CpuCode& code, int threads);

}  // namespace tenfuse::runtime
