#pragma once

#include "codegen/function.h"
#include "codegen/x86/cpu_target.h"

namespace tenfuse::codegen {

// Every local has this many bytes after it, so that a tail can touch a whole vector of it.
inline constexpr int64_t kLocalPadding = 512;

// `tasks` is a parallel loop.
Function PrepareFunction(const ir::Stmt& tasks, const CpuTarget& target);

}  // namespace tenfuse::codegen
