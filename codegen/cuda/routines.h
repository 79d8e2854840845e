#pragma once

#include <tenfuse/dtype.h>

#include <string>
#include <vector>

#include "support/routine.h"

namespace tenfuse::codegen {

// The hand-written kernels that runtime/cuda/routines.cc launches for a routine on a dtype.
// Each is named by runtime::RoutineKernelName. They follow the prelude.
struct RoutineSource {
  std::string text;
  std::vector<std::string> kernels;
};
RoutineSource SourceOf(Routine routine, DType dtype);

}  // namespace tenfuse::codegen
