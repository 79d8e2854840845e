#pragma once

#include <llvm-c/Types.h>

#include "codegen/x86/prepare.h"

namespace tenfuse::codegen {

// Adds a runtime::KernelFunction of this name to the module.
void EmitFunction(LLVMModuleRef module, const Function& function, const CpuTarget& target);

}  // namespace tenfuse::codegen
