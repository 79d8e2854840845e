#pragma once

#include <tenfuse/program.h>

#include "frontend/lowering.h"

namespace tenfuse {

// `resources` has what each GPU function takes of its multiprocessor.
std::string Explain(const LoweredProgram& program, std::span<const std::string> resources,
                    bool verbose);
// One of its graphs, which need not have been scheduled.
std::string ExplainKernels(const LoweredProgram& program, const Lowered& lowered, bool verbose,
                           std::span<const std::string> resources = {});

std::string Draw(const Program& program, const LoweredProgram& lowered);

}  // namespace tenfuse
