#pragma once

#include "codegen/x86/prepare.h"
#include "runtime/cpu/backend.h"

namespace tenfuse::codegen {

struct Objects {
  std::vector<std::string> files;  // Relocatable.
  std::vector<size_t> twins;       // For each function, the one whose code it uses.
};
Objects CompileObjects(std::span<const Function> functions, const CpuTarget& target, int threads);

runtime::CpuCode LoadObjects(const Objects& objects);

// The functions as one verified module of LLVM IR, as it goes to instruction selection.
std::string PrintLlvm(std::span<const Function> functions, const CpuTarget& target);

}  // namespace tenfuse::codegen
