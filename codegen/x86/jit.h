#pragma once

#include "codegen/x86/prepare.h"

namespace tenfuse::codegen {

runtime::CpuCode CompileObjects(std::span<const Function> functions, const CpuTarget& target,
                                int threads, const Progress& progress);

// The functions as one verified module of LLVM IR, as it goes to instruction selection.
std::string PrintLlvm(std::span<const Function> functions, const CpuTarget& target);

}  // namespace tenfuse::codegen
