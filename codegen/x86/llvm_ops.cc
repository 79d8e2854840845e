#include "codegen/x86/llvm_ops.h"

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <cmath>

#include "support/check.h"

namespace tenfuse::codegen {
namespace {

using ir::Op;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

Value* IntLike(Value* like, int64_t value) {
  return llvm::ConstantInt::get(like->getType(), value, true, true);
}

Value* CallLibrary(Builder& b, ir::Expr e, llvm::ArrayRef<Value*> operands) {
  std::string name = e.Is(Op::kSin)   ? "sin"
                     : e.Is(Op::kCos) ? "cos"
                     : e.Is(Op::kPow) ? "pow"
                                      : "fmod";
  if (e.dtype() == DType::kFloat32) name += "f";
  llvm::Type* real = TypeOf(b, e.dtype());
  const std::vector<llvm::Type*> parameters(operands.size(), real);
  const llvm::FunctionCallee callee = b.GetInsertBlock()->getModule()->getOrInsertFunction(
      name, llvm::FunctionType::get(real, parameters, false));
  if (LanesOf(operands[0]) == 1) return b.CreateCall(callee, operands);
  Value* result = operands[0];
  for (unsigned lane = 0; lane < LanesOf(result); ++lane) {
    llvm::SmallVector<Value*> arguments;
    for (Value* operand : operands) arguments.push_back(b.CreateExtractElement(operand, lane));
    result = b.CreateInsertElement(result, b.CreateCall(callee, arguments), lane);
  }
  return result;
}

// x86's minimum returns its second operand for NaN and for equal zeros. The two orders, ORed,
// give NaN and -0 where IEEE 754 wants them, in fewer instructions than llvm.minimum.
Value* FloatExtreme(Builder& b, Op op, DType dtype, Value* x, Value* y) {
  if (llvm::isa<llvm::Constant>(y)) {
    return b.CreateBinaryIntrinsic(op == Op::kMax ? intrinsic::maximum : intrinsic::minimum, x, y);
  }
  if (op == Op::kMax)
    return b.CreateFNeg(FloatExtreme(b, Op::kMin, dtype, b.CreateFNeg(x), b.CreateFNeg(y)));
  llvm::Type* bits = TypeOf(b, Int(8 * ByteSize(dtype)), LanesOf(x));
  Value* one_way = b.CreateBitCast(EmitBinary(b, Op::kSmaller, dtype, x, y), bits);
  Value* other_way = b.CreateBitCast(EmitBinary(b, Op::kSmaller, dtype, y, x), bits);
  return b.CreateBitCast(b.CreateOr(one_way, other_way), x->getType());
}

Value* FloatBinary(Builder& b, Op op, DType dtype, Value* x, Value* y) {
  switch (op) {
    case Op::kAdd: return b.CreateFAdd(x, y);
    case Op::kSub: return b.CreateFSub(x, y);
    case Op::kMul: return b.CreateFMul(x, y);
    case Op::kDiv: return b.CreateFDiv(x, y);
    case Op::kLarger: return b.CreateSelect(b.CreateFCmpOGT(x, y), x, y);
    case Op::kSmaller: return b.CreateSelect(b.CreateFCmpOLT(x, y), x, y);
    case Op::kEqual: return b.CreateFCmpOEQ(x, y);
    case Op::kLess: return b.CreateFCmpOLT(x, y);
    case Op::kLessEqual: return b.CreateFCmpOLE(x, y);
    default: return FloatExtreme(b, op, dtype, x, y);
  }
}

Value* Divide(Builder& b, Op op, DType dtype, Value* x, Value* y) {
  const bool is_signed = IsSignedInteger(dtype);
  Value* by_minus_one = b.CreateICmpEQ(y, IntLike(y, is_signed ? -1 : 1));
  Value* safe = b.CreateSelect(b.CreateOr(b.CreateIsNull(y), by_minus_one), IntLike(y, 1), y);
  Value* quotient = nullptr;
  if (ByteSize(dtype) <= 4 && !llvm::isa<llvm::Constant>(y)) {
    // x86 has no vector integer division, but floats with twice the bits give it exactly.
    const DType real = ByteSize(dtype) == 4 ? DType::kFloat64 : DType::kFloat32;
    Value* ratio = b.CreateFDiv(EmitCast(b, x, dtype, real), EmitCast(b, safe, dtype, real));
    quotient =
        is_signed ? b.CreateFPToSI(ratio, x->getType()) : b.CreateFPToUI(ratio, x->getType());
  } else {
    quotient = is_signed ? b.CreateSDiv(x, safe) : b.CreateUDiv(x, safe);
  }
  if (op == Op::kRem) return b.CreateSub(x, b.CreateMul(quotient, safe));
  return is_signed ? b.CreateSelect(by_minus_one, b.CreateNeg(x), quotient) : quotient;
}

Value* Shift(Builder& b, Op op, DType dtype, Value* x, Value* count) {
  Value* last = IntLike(x, 8 * ByteSize(dtype) - 1);
  Value* too_far = b.CreateICmpUGT(count, last);
  if (op == Op::kShiftRight && IsSignedInteger(dtype))
    return b.CreateAShr(x, b.CreateSelect(too_far, last, count));
  Value* shifted = op == Op::kShiftLeft ? b.CreateShl(x, count) : b.CreateLShr(x, count);
  return b.CreateSelect(too_far, IntLike(x, 0), shifted);
}

Value* FloatToInteger(Builder& b, Value* x, DType to) {
  llvm::Type* type = TypeOf(b, to, LanesOf(x));
  const bool is_signed = IsSignedInteger(to);
  const double end = std::ldexp(1, 8 * ByteSize(to) - (is_signed ? 1 : 0));
  const auto saturate = [&](Value* beyond, long double limit, Value* value) {
    return b.CreateSelect(beyond, IntLike(value, ir::FromReal(to, limit)), value);
  };
  Value* result = is_signed ? b.CreateFPToSI(x, type) : b.CreateFPToUI(x, type);
  result = saturate(b.CreateFCmpOGE(x, llvm::ConstantFP::get(x->getType(), end)), end, result);
  result = saturate(b.CreateFCmpOLE(x, llvm::ConstantFP::get(x->getType(), is_signed ? -end : 0)),
                    -end, result);
  return saturate(b.CreateFCmpUNO(x, x), 0, result);
}

Value* EmitAlgebra(Builder& b, ir::Expr e, llvm::ArrayRef<Value*> operands) {
  Value* x = operands.front();
  Value* y = operands.back();
  switch (e.op()) {
    case Op::kSum: {
      Value* sum = nullptr;
      for (size_t i = 0; i < operands.size(); ++i) {
        const int64_t coefficient = e->coefficients[i];
        Value* term =
            coefficient == 1 ? operands[i] : b.CreateMul(operands[i], IntLike(x, coefficient));
        sum = sum ? b.CreateAdd(sum, term) : term;
      }
      return e->value == 0 ? sum : b.CreateAdd(sum, IntLike(x, e->value));
    }
    case Op::kProduct:
      for (Value* factor : operands.drop_front()) x = b.CreateMul(x, factor);
      return x;
    case Op::kLeast: return b.CreateBinaryIntrinsic(intrinsic::smin, x, y);
    case Op::kGreatest: return b.CreateBinaryIntrinsic(intrinsic::smax, x, y);
    case Op::kBroadcast: return b.CreateSelect(b.CreateICmpEQ(x, IntLike(x, 1)), y, x);
    case Op::kStep: return b.CreateZExt(b.CreateICmpNE(x, IntLike(x, 1)), x->getType());
    default: break;
  }
  if (e.operand(1)->range.min < 1) y = b.CreateBinaryIntrinsic(intrinsic::smax, y, IntLike(y, 1));
  if (e.operand(0)->range.min >= 0)
    return e.Is(Op::kQuotient) ? b.CreateUDiv(x, y) : b.CreateURem(x, y);
  // For negative x, floor(x / y) = ~(~x / y).
  Value* sign = b.CreateAShr(x, 63);
  Value* quotient = b.CreateXor(b.CreateUDiv(b.CreateXor(x, sign), y), sign);
  return e.Is(Op::kQuotient) ? quotient : b.CreateSub(x, b.CreateMul(quotient, y));
}

}  // namespace

llvm::Type* TypeOf(Builder& builder, DType dtype, unsigned lanes) {
  llvm::Type* type = builder.getIntNTy(dtype == Bool() ? 1 : 8 * ByteSize(dtype));
  if (dtype == DType::kFloat32) type = builder.getFloatTy();
  if (dtype == DType::kFloat64) type = builder.getDoubleTy();
  return lanes == 1 ? type : llvm::FixedVectorType::get(type, lanes);
}

unsigned LanesOf(const Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector ? vector->getNumElements() : 1;
}

Value* EmitConstant(Builder& builder, DType dtype, ir::Bits bits) {
  llvm::Type* type = TypeOf(builder, dtype);
  llvm::Type* integer = builder.getIntNTy(type->getScalarSizeInBits());
  return builder.CreateBitCast(llvm::ConstantInt::get(integer, bits, false, true), type);
}

Value* EmitChoice(Builder& builder, Value* condition, Side if_true, Side if_false, bool rarely) {
  llvm::LLVMContext& context = builder.getContext();
  llvm::Function* function = builder.GetInsertBlock()->getParent();
  auto* then = llvm::BasicBlock::Create(context, "then", function);
  auto* otherwise = llvm::BasicBlock::Create(context, "else", function);
  auto* after = llvm::BasicBlock::Create(context, "after", function);
  builder.CreateCondBr(condition, then, otherwise,
                       rarely ? llvm::MDBuilder(context).createUnlikelyBranchWeights() : nullptr);
  llvm::SmallVector<std::pair<Value*, llvm::BasicBlock*>> results;
  for (const auto& [start, side] : {std::pair(then, if_true), std::pair(otherwise, if_false)}) {
    builder.SetInsertPoint(start);
    Value* value = side();
    if (value) results.emplace_back(value, builder.GetInsertBlock());
    if (!builder.GetInsertBlock()->getTerminator()) builder.CreateBr(after);
  }
  after->moveAfter(&function->back());
  builder.SetInsertPoint(after);
  if (results.empty()) return nullptr;
  llvm::PHINode* result = builder.CreatePHI(results[0].first->getType(), 2);
  for (const auto& [value, block] : results) result->addIncoming(value, block);
  return result;
}

bool IsLibraryCall(ir::Expr e) {
  return e.Is(Op::kSin) || e.Is(Op::kCos) || e.Is(Op::kPow) ||
         (e.Is(Op::kRem) && IsFloat(e.dtype()));
}

Value* EmitFma(Builder& builder, const CpuTarget& target, Value* a, Value* b, Value* c) {
  return target.HasFma() ? builder.CreateFMA(a, b, c)
                         : builder.CreateFAdd(builder.CreateFMul(a, b), c);
}

Value* EmitCast(Builder& builder, Value* value, DType from, DType to) {
  llvm::Type* type = TypeOf(builder, to, LanesOf(value));
  llvm::Type* half = type->getWithNewType(builder.getHalfTy());
  if (from == DType::kFloat16) return builder.CreateFPExt(builder.CreateBitCast(value, half), type);
  if (to == DType::kFloat16) return builder.CreateBitCast(builder.CreateFPTrunc(value, half), type);
  if (IsFloat(from))
    return IsFloat(to) ? builder.CreateFPCast(value, type) : FloatToInteger(builder, value, to);
  if (!IsFloat(to)) return builder.CreateIntCast(value, type, IsSignedInteger(from));
  return IsSignedInteger(from) ? builder.CreateSIToFP(value, type)
                               : builder.CreateUIToFP(value, type);
}

Value* EmitBinary(Builder& builder, Op op, DType dtype, Value* a, Value* b) {
  if (IsFloat(dtype)) return FloatBinary(builder, op, dtype, a, b);
  const bool is_signed = IsSignedInteger(dtype);
  switch (op) {
    case Op::kAdd: return builder.CreateAdd(a, b);
    case Op::kSub: return builder.CreateSub(a, b);
    case Op::kMul: return builder.CreateMul(a, b);
    case Op::kDiv:
    case Op::kRem: return Divide(builder, op, dtype, a, b);
    case Op::kMax:
      return builder.CreateBinaryIntrinsic(is_signed ? intrinsic::smax : intrinsic::umax, a, b);
    case Op::kMin:
      return builder.CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, a, b);
    case Op::kAnd: return builder.CreateAnd(a, b);
    case Op::kOr: return builder.CreateOr(a, b);
    case Op::kXor: return builder.CreateXor(a, b);
    case Op::kShiftLeft:
    case Op::kShiftRight: return Shift(builder, op, dtype, a, b);
    case Op::kEqual: return builder.CreateICmpEQ(a, b);
    case Op::kLess: return is_signed ? builder.CreateICmpSLT(a, b) : builder.CreateICmpULT(a, b);
    default:
      Ensure(op == Op::kLessEqual, "the operation is defined for integers");
      return is_signed ? builder.CreateICmpSLE(a, b) : builder.CreateICmpULE(a, b);
  }
}

Value* EmitOperation(Builder& builder, const CpuTarget& target, ir::Expr e,
                     llvm::ArrayRef<Value*> operands) {
  if (IsAlgebra(e.op())) return EmitAlgebra(builder, e, operands);
  if (IsLibraryCall(e)) return CallLibrary(builder, e, operands);
  Value* x = operands[0];
  const DType dtype = e.operand(0).dtype();
  switch (e.op()) {
    case Op::kNonNegative: return builder.CreateIsNotNeg(x);
    case Op::kCast: return EmitCast(builder, x, dtype, e.dtype());
    case Op::kBitcast: return builder.CreateBitCast(x, TypeOf(builder, e.dtype(), LanesOf(x)));
    case Op::kSelect: return builder.CreateSelect(x, operands[1], operands[2]);
    case Op::kFma: return EmitFma(builder, target, x, operands[1], operands[2]);
    case Op::kNeg: return IsFloat(dtype) ? builder.CreateFNeg(x) : builder.CreateNeg(x);
    case Op::kAbs:
      if (IsFloat(dtype)) return builder.CreateUnaryIntrinsic(intrinsic::fabs, x);
      return IsSignedInteger(dtype)
                 ? builder.CreateBinaryIntrinsic(intrinsic::abs, x, builder.getFalse())
                 : x;
    case Op::kNot: return builder.CreateNot(x);
    case Op::kSqrt: return builder.CreateUnaryIntrinsic(intrinsic::sqrt, x);
    case Op::kFloor: return builder.CreateUnaryIntrinsic(intrinsic::floor, x);
    case Op::kCeil: return builder.CreateUnaryIntrinsic(intrinsic::ceil, x);
    case Op::kTrunc: return builder.CreateUnaryIntrinsic(intrinsic::trunc, x);
    case Op::kRound: return builder.CreateUnaryIntrinsic(intrinsic::roundeven, x);
    default:
      Ensure(e.op() >= Op::kAdd, "math functions are expanded before they are emitted");
      return EmitBinary(builder, e.op(), dtype, x, operands[1]);
  }
}

}  // namespace tenfuse::codegen
