#pragma once

#include <unordered_map>

#include "codegen/x86/access_runs.h"
#include "codegen/x86/llvm_memory.h"

namespace tenfuse::codegen {

// Emits expressions and accesses, each value once for as long as it stays valid. Inside a vector
// loop a value is a vector if it depends on the lane, and a scalar otherwise.
class ValueEmitter {
 public:
  ValueEmitter(Builder& builder, const CpuTarget& target, llvm::Value* failure);

  void Bind(const ir::Buffer* buffer, llvm::Value* address) { addresses_[buffer] = address; }
  void Bind(ir::Index index, llvm::Value* value) { scopes_.back()[index.node()] = value; }

  // Values emitted in a scope are forgotten with it.
  void EnterScope();
  void LeaveScope();
  void EnterVector(ir::Index lane, int width);
  void LeaveVector();
  // Forgets what was read from the buffer.
  void Invalidate(const ir::Buffer* buffer);
  // Loads that are all about to run, so that neighbours may be loaded together.
  void Expect(std::span<const ir::Expr> values);

  llvm::Value* Emit(ir::Expr e);
  llvm::Value* Emit(ir::Index e);

  // For the loop that comes next: the part of the access's address that none of these ids changes.
  // LLVM would leave it inside, where a tile of sums has no registers to spare.
  void HoistAddress(ir::Expr access, std::span<const int> changing);

  // A store whose lanes are a stride apart waits for its neighbours, until FlushStores.
  void Store(ir::Expr target, ir::Expr value);
  bool ReadsWaitingStore(ir::Expr value) const;
  void FlushStores();
  void Accumulate(ir::Op combine, ir::Expr target, ir::Expr value);
  void Prefetch(ir::Expr target);

  // if (condition) then(), for a scalar condition.
  void When(llvm::Value* condition, const std::function<void()>& then, bool rarely = false);

 private:
  bool Varies(ir::Expr e) const { return lanes_.width > 1 && e.Uses(lane_); }
  llvm::Value* Find(ir::Expr e) const;
  llvm::Value* EmitNew(ir::Expr e);
  // As a vector, if `context` varies.
  llvm::Value* EmitLike(ir::Expr e, ir::Expr context);
  llvm::Value* Iota(DType dtype);
  llvm::Value* Active(llvm::Value* condition);
  llvm::Value* Any(llvm::Value* condition);
  llvm::Value* EmitCheck(ir::Expr check);
  llvm::Value* EmitShuffle(ir::Expr shuffle);
  llvm::Value* EmitRareSelect(ir::Expr select);
  llvm::Value* EmitLaneCondition(const ir::Linear& linear);

  VectorMemory MemoryFor(ir::Expr access) const;
  llvm::Value* AddressOf(ir::Expr access, ir::Index offset);
  llvm::Value* EveryAddressOf(ir::Expr access);
  llvm::Value* AddressOrZeros(ir::Expr load, ir::Index offset);
  llvm::Value* EmitLoad(ir::Expr load);
  bool Interleaves(const ir::Linear& linear) const;
  bool LoadRun(ir::Expr load, const ir::Linear& linear);
  void StoreNow(ir::Expr target, llvm::Value* value);
  ir::Index BaseOf(ir::Expr access) const;

  Builder& builder_;
  const CpuTarget& target_;
  llvm::Value* failure_;
  std::unordered_map<const ir::Buffer*, llvm::Value*> addresses_;
  std::vector<std::unordered_map<const ir::Node*, llvm::Value*>> scopes_{1};
  struct Base {
    const ir::Buffer* buffer;
    ir::Index offset;
    llvm::Value* address;
  };
  std::vector<std::vector<Base>> bases_{1};  // For each scope.
  ir::Index lane_;
  Lanes lanes_;
  AccessRuns expected_;
  std::vector<std::pair<ir::Expr, llvm::Value*>> waiting_stores_;
};

}  // namespace tenfuse::codegen
