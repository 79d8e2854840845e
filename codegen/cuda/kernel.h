#pragma once

#include "codegen/function.h"

namespace tenfuse::codegen {

// `grid` is a loop over blocks around one over the threads in y and one over those in x.
Function PrepareKernel(const ir::Stmt& grid, bool narrow);

// Whether it can fail. Then it takes a failure record and its step's number after its sizes.
bool HasChecks(const Function& function);

// The kernel's definition, with `name` as its name.
std::string EmitKernel(const Function& function, std::string_view name);

}  // namespace tenfuse::codegen
