#include "codegen/x86/llvm_function.h"

#include <llvm/IR/Module.h>

#include <unordered_set>

#include "codegen/x86/llvm_values.h"
#include "runtime/memory.h"
#include "support/check.h"

namespace tenfuse::codegen {
namespace {

using ir::Block;
using ir::Expr;
using ir::Op;
using ir::Stmt;
using llvm::Value;

enum Argument : uint8_t { kBuffers, kSizes, kBegin, kEnd, kScratch, kFailure };

std::vector<Expr> ValuesOf(const Block& block) {
  std::vector<Expr> values;
  for (const Stmt& stmt : block) {
    if (stmt.value) values.push_back(stmt.value);
  }
  return values;
}

class FunctionEmitter {
 public:
  FunctionEmitter(llvm::Function& llvm_function, const CpuTarget& target)
      : function_(llvm_function),
        builder_(llvm::BasicBlock::Create(llvm_function.getContext(), "entry", &llvm_function)),
        values_(builder_, target, llvm_function.getArg(kFailure)) {}

  void Emit(const Function& function) {
    const auto argument = [&](Argument array, llvm::Type* type, size_t i) {
      return builder_.CreateLoad(type,
                                 builder_.CreateConstGEP1_64(type, function_.getArg(array), i));
    };
    for (size_t i = 0; i < function.buffers.size(); ++i) {
      values_.Bind(function.buffers[i], argument(kBuffers, builder_.getPtrTy(), i));
    }
    for (size_t i = 0; i < function.sizes.size(); ++i) {
      values_.Bind(function.sizes[i], argument(kSizes, builder_.getInt64Ty(), i));
    }
    std::unordered_set<const ir::Buffer*> declared;
    ForEach(function.tasks.body, [&](const Stmt& stmt) {
      if (stmt.Is(Stmt::Kind::kDeclare) && declared.insert(stmt.buffer).second) {
        values_.Bind(stmt.buffer, Allocate(function, *stmt.buffer));
      }
    });
    EmitTrips(function.tasks, function_.getArg(kBegin), function_.getArg(kEnd));
    builder_.CreateRet(builder_.getTrue());
  }

 private:
  Value* Allocate(const Function& function, const ir::Buffer& local) {
    if (const auto offset = function.in_scratch.find(&local); offset != function.in_scratch.end()) {
      return builder_.CreatePtrAdd(function_.getArg(kScratch), values_.Emit(offset->second));
    }
    const int64_t bytes = AlignedBytes(local).constant() + kLocalPadding;
    llvm::AllocaInst* slot =
        builder_.CreateAlloca(llvm::ArrayType::get(builder_.getInt8Ty(), bytes));
    slot->setAlignment(llvm::Align(runtime::kAlignment));
    return slot;
  }

  void EmitBlock(const Block& block) {
    bool straight = false;
    for (const Stmt& stmt : block) {
      if (!straight) values_.Expect(ValuesOf(block));
      straight = stmt.body.empty();
      const bool may_read_stores =
          !stmt.Is(Stmt::Kind::kStore) || values_.ReadsWaitingStore(stmt.value);
      if (may_read_stores) values_.FlushStores();
      switch (stmt.kind) {
        case Stmt::Kind::kFor: EmitLoop(stmt); break;
        case Stmt::Kind::kIf:
          values_.When(values_.Emit(stmt.value), [&] { EmitBlock(stmt.body); });
          break;
        case Stmt::Kind::kStore: values_.Store(stmt.target, stmt.value); break;
        case Stmt::Kind::kAccumulate:
          values_.Accumulate(stmt.combine, stmt.target, stmt.value);
          break;
        case Stmt::Kind::kPrefetch: values_.Prefetch(stmt.target); break;
        case Stmt::Kind::kDeclare: break;
        default: Ensure(false, "threads on a CPU do not cooperate");
      }
    }
    values_.FlushStores();
  }

  void EmitLoop(const Stmt& loop) {
    if (loop.mapping == ir::Mapping::kVector) {
      values_.EnterVector(loop.var, loop.lanes);
      EmitBlock(loop.body);
      values_.LeaveVector();
      return;
    }
    Value* extent = values_.Emit(loop.extent());
    const auto trips = [&] { EmitTrips(loop, builder_.getInt64(0), extent); };
    if (loop.extent().range().min > 0) return trips();
    values_.When(builder_.CreateICmpSGT(extent, builder_.getInt64(0)), trips);
  }

  // For a loop that is known to run at least once.
  void EmitTrips(const Stmt& loop, Value* begin, Value* end) {
    std::vector<int> changing = {loop.var.id()};
    ForEach(loop.body, [&](const Stmt& stmt) {
      if (!stmt.Writes() || std::ranges::contains(changing, ~stmt.target->buffer->id)) return;
      changing.push_back(~stmt.target->buffer->id);
      values_.Invalidate(stmt.target->buffer);
    });
    Hoist(loop.body, changing);
    HoistAddresses(loop.body, changing);

    llvm::BasicBlock* before = builder_.GetInsertBlock();
    auto* head = llvm::BasicBlock::Create(builder_.getContext(), "loop", &function_);
    builder_.CreateBr(head);
    builder_.SetInsertPoint(head);
    llvm::PHINode* counter = builder_.CreatePHI(builder_.getInt64Ty(), 2);
    values_.EnterScope();
    values_.Bind(loop.var, counter);
    EmitBlock(loop.body);
    values_.LeaveScope();
    Value* next = builder_.CreateAdd(counter, builder_.getInt64(1), "", true, true);
    counter->addIncoming(begin, before);
    counter->addIncoming(next, builder_.GetInsertBlock());
    auto* after = llvm::BasicBlock::Create(builder_.getContext(), "done", &function_);
    builder_.CreateCondBr(builder_.CreateICmpNE(next, end), head, after);
    builder_.SetInsertPoint(after);
  }

  // Emits now what the block is sure to compute and no iteration changes.
  void Hoist(const Block& block, std::vector<int> changing) {
    std::unordered_set<const ir::Node*> seen;
    const auto visit = [&](this const auto& self, Expr e) -> void {
      if (!seen.insert(e.node()).second) return;
      if (std::ranges::none_of(changing, [&](int id) { return e->Uses(id); })) {
        values_.Emit(e);
      } else if (!e.Is(Op::kVar)) {
        for (const ir::Node* operand : e->operands) self(Expr(operand));
      }
    };
    values_.Expect(ValuesOf(block));
    for (const Expr value : ValuesOf(block)) visit(value);
    for (const Stmt& stmt : block) {
      if (stmt.target) visit(stmt.target.operand(1));
      if (!stmt.IsLoop()) continue;
      visit(Expr(stmt.var.node()).operand(0));
      if (stmt.mapping != ir::Mapping::kVector && stmt.extent().range().min <= 0) continue;
      changing.push_back(stmt.var.id());
      Hoist(stmt.body, changing);
    }
  }

  void HoistAddresses(const Block& block, std::vector<int> changing) {
    for (const Stmt& stmt : block) {
      if (stmt.mapping == ir::Mapping::kVector) {
        changing.push_back(stmt.var.id());
        HoistAddresses(stmt.body, changing);
      } else if (stmt.body.empty()) {
        for (const Expr access : Accesses(Block{stmt})) values_.HoistAddress(access, changing);
      }
    }
  }

  llvm::Function& function_;
  Builder builder_;
  ValueEmitter values_;
};

}  // namespace

void EmitFunction(LLVMModuleRef module, const Function& function, const CpuTarget& target) {
  Builder types(llvm::unwrap(module)->getContext());
  llvm::Type* pointer = types.getPtrTy();
  llvm::Type* integer = types.getInt64Ty();
  auto* type = llvm::FunctionType::get(
      types.getInt1Ty(), {pointer, pointer, integer, integer, pointer, pointer}, false);
  auto* result = llvm::Function::Create(type, llvm::Function::ExternalLinkage, function.name,
                                        llvm::unwrap(module));
  result->addRetAttr(llvm::Attribute::ZExt);
  result->addFnAttr(llvm::Attribute::NoUnwind);
  result->addFnAttr("target-cpu", target.LlvmName());
  result->addFnAttr("tune-cpu", target.tuning);
  // Without these, LLVM splits 512-bit vectors in two.
  for (const char* width : {"prefer-vector-width", "min-legal-vector-width"})
    result->addFnAttr(width, "512");
  FunctionEmitter(*result, target).Emit(function);
}

}  // namespace tenfuse::codegen
