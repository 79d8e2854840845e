#pragma once

#include "frontend/pipeline.h"

namespace tenfuse {

// The knobs with which each kernel ran fastest, of those that there was time to try.
std::vector<hlir::Knobs> Tune(const Program& program, const Settings& settings,
                              const CompileOptions& options);

}  // namespace tenfuse
