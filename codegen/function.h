#pragma once

#include <functional>
#include <unordered_map>

#include "ir/stmt.h"
#include "runtime/memory.h"

namespace tenfuse::codegen {

// One step of a kernel made ready for an emitter, with what its caller must pass.
struct Function {
  ir::Stmt tasks;
  std::vector<const ir::Buffer*> buffers;
  ir::Indices sizes;
  std::string name;  // An identifier, of its own among the program's functions.
  std::string label;

  // x86: locals that are too large for the stack, or of symbolic size, and their offsets.
  std::unordered_map<const ir::Buffer*, ir::Index> in_scratch;
  ir::Index scratch_bytes;
  // CUDA: indices that depend on no data are 32 bits wide.
  bool narrow = false;
};

// Is told what share of some functions has been compiled.
using Progress = std::function<void(double)>;

inline ir::Index AlignedBytes(const ir::Buffer& buffer) {
  const ir::Index bytes = ir::Product(buffer.shape) * ByteSize(buffer.dtype);
  return CeilDiv(bytes, runtime::kAlignment) * runtime::kAlignment;
}

}  // namespace tenfuse::codegen
