#pragma once

#include <array>

#include "codegen/x86/llvm_ops.h"

namespace tenfuse::codegen {

// The vector loop that is being emitted.
struct Lanes {
  unsigned width = 1;
  llvm::Value* active = nullptr;  // How many lanes run, at least 1. Null if all do.
  llvm::Value* mask = nullptr;
};
Lanes FirstLanes(Builder& builder, unsigned width, llvm::Value* active);

// Loads and stores of one dtype for the active lanes. No byte of an idle lane is touched.
// Addresses are those of lane 0, and strides count elements.
class VectorMemory {
 public:
  // Four vectors, for four consecutive elements of each lane.
  using Quad = std::array<llvm::Value*, 4>;

  VectorMemory(Builder& builder, const CpuTarget& target, DType dtype, const Lanes& lanes);

  llvm::Value* Address(llvm::Value* base, llvm::Value* offset) const;

  llvm::Value* Load(llvm::Value* address, llvm::Value* mask) const;
  llvm::Value* LoadReversed(llvm::Value* address, llvm::Value* mask) const;
  llvm::Value* Gather(llvm::Value* addresses, llvm::Value* mask) const;
  llvm::Value* LoadStrided(llvm::Value* address, llvm::Value* stride) const;
  // Every lane, idle or not.
  void Store(llvm::Value* value, llvm::Value* address) const;
  void StoreActive(llvm::Value* value, llvm::Value* address) const;
  void Scatter(llvm::Value* value, llvm::Value* addresses, llvm::Value* mask) const;

  // The first `count` elements of each lane, from one contiguous load.
  std::vector<llvm::Value*> LoadInterleaved(llvm::Value* address, int stride, int count) const;
  void StoreInterleaved(llvm::ArrayRef<llvm::Value*> values, llvm::Value* address) const;

  Quad LoadTransposed(llvm::Value* address, llvm::Value* stride) const;
  void StoreTransposed(Quad values, llvm::Value* address, llvm::Value* stride) const;

 private:
  bool HasMasks(bool contiguous) const;
  // With a lane for each element up to the last active lane's first `count`.
  VectorMemory Interleaved(int64_t stride, int64_t count) const;
  llvm::Value* Spill(llvm::Value* vector) const;
  // Stores the value, or loads and returns one if it is null.
  llvm::Value* MoveLanes(llvm::Value* value, llvm::Value* addresses, llvm::Value* mask) const;
  llvm::Type* Stored(unsigned lanes) const;
  llvm::Value* ToStored(llvm::Value* value) const;
  llvm::Value* FromStored(llvm::Value* value) const;
  llvm::Value* Row(llvm::Value* address, llvm::Value* stride, unsigned lane) const;
  Quad Transpose(const Quad& rows) const;

  Builder& builder_;
  const CpuTarget& target_;
  DType dtype_;
  Lanes lanes_;
};

}  // namespace tenfuse::codegen
