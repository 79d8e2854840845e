#pragma once

#include "codegen/x86/prepare.h"
#include "runtime/cpu/backend.h"

namespace tenfuse::codegen {

// Relocatable objects that together define the functions, compiled on up to `threads` threads.
std::vector<std::string> CompileObjects(std::span<const Function> functions,
                                        const CpuTarget& target, int threads);

runtime::CpuCode LoadObjects(std::span<const std::string> objects, size_t function_count);

// The functions as one verified module of LLVM IR, as it goes to instruction selection.
std::string PrintLlvm(std::span<const Function> functions, const CpuTarget& target);

}  // namespace tenfuse::codegen
