#pragma once

#include <llvm/IR/IRBuilder.h>

#include "codegen/x86/cpu_target.h"
#include "ir/expr.h"

namespace tenfuse::codegen {

using Builder = llvm::IRBuilder<>;

// In registers a bool is i1, and a 16-bit float is its bits. One lane is a scalar.
llvm::Type* TypeOf(Builder& builder, DType dtype, unsigned lanes = 1);
unsigned LanesOf(const llvm::Value* value);
llvm::Value* EmitConstant(Builder& builder, DType dtype, ir::Bits bits);

// Branches on a scalar, and returns the value of the side taken, if the sides return one.
using Side = llvm::function_ref<llvm::Value*()>;
llvm::Value* EmitChoice(Builder& builder, llvm::Value* condition, Side if_true, Side if_false,
                        bool rarely = false);

// Operations that call the C library once for each lane.
bool IsLibraryCall(ir::Expr e);

// A node of the algebra, or an operation from kCast on, on operands of equal width.
llvm::Value* EmitOperation(Builder& builder, const CpuTarget& target, ir::Expr e,
                           llvm::ArrayRef<llvm::Value*> operands);
llvm::Value* EmitBinary(Builder& builder, ir::Op op, DType dtype, llvm::Value* a, llvm::Value* b);
llvm::Value* EmitFma(Builder& builder, const CpuTarget& target, llvm::Value* a, llvm::Value* b,
                     llvm::Value* c);
llvm::Value* EmitCast(Builder& builder, llvm::Value* value, DType from, DType to);

}  // namespace tenfuse::codegen
