#pragma once

#include <unordered_map>

#include "codegen/cpu_target.h"
#include "ir/stmt.h"

namespace tenfuse::codegen {

// A parallel loop made ready for the x86 emitter, with what its caller must pass.
struct Function {
  ir::Stmt tasks;
  std::vector<const ir::Buffer*> buffers;
  ir::Indices sizes;
  // Locals that are too large for the stack, or of symbolic size, and their offsets.
  std::unordered_map<const ir::Buffer*, ir::Index> in_scratch;
  ir::Index scratch_bytes;
};

// Every local has this many bytes after it, so that a tail can touch a whole vector of it.
inline constexpr int64_t kLocalPadding = 512;

Function PrepareFunction(const ir::Stmt& tasks, const CpuTarget& target);

ir::Index AlignedBytes(const ir::Buffer& buffer);

}  // namespace tenfuse::codegen
