#pragma once

#include <map>
#include <unordered_map>

#include "ir/index.h"
#include "runtime/signature.h"

namespace tenfuse::codegen {

// Compiles sizes into a signature's instructions, so that the runtime needs no IR.
class SizeSlots {
 public:
  explicit SizeSlots(runtime::Signature& signature) : signature_(signature) {}

  runtime::Slot operator()(ir::Index size);
  std::vector<runtime::Slot> operator()(std::span<const ir::Index> sizes);
  runtime::Slot Apply(runtime::SizeInstruction::Kind kind, runtime::Slot a, runtime::Slot b);

 private:
  runtime::Slot NewSlot(int64_t initial);
  runtime::Slot Compile(ir::Index size);

  runtime::Signature& signature_;
  std::map<int64_t, runtime::Slot> constants_;
  std::unordered_map<const ir::Node*, runtime::Slot> nodes_;
};

}  // namespace tenfuse::codegen
