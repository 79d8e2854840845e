#include "codegen/x86/llvm_memory.h"

#include <llvm/Analysis/VectorUtils.h>

namespace tenfuse::codegen {
namespace {

using llvm::Value;

// Users' arrays may start at any byte.
constexpr llvm::Align kUnaligned;

}  // namespace

Lanes FirstLanes(Builder& builder, unsigned width, Value* active) {
  if (!active) return {width};
  Value* count =
      builder.CreateVectorSplat(width, builder.CreateTrunc(active, builder.getInt32Ty()));
  return {width, active, builder.CreateICmpSLT(builder.CreateStepVector(count->getType()), count)};
}

VectorMemory::VectorMemory(Builder& builder, const CpuTarget& target, DType dtype,
                           const Lanes& lanes)
    : builder_(builder), target_(target), dtype_(dtype), lanes_(lanes) {}

bool VectorMemory::HasMasks(bool contiguous) const {
  if (target_.vector_bytes == 64) return contiguous || ByteSize(dtype_) >= 4;
  return target_.vector_bytes == 32 && contiguous && ByteSize(dtype_) >= 4;
}

Value* VectorMemory::Spill(Value* vector) const {
  llvm::BasicBlock& entry = builder_.GetInsertBlock()->getParent()->getEntryBlock();
  llvm::AllocaInst* slot = Builder(&entry, entry.begin()).CreateAlloca(vector->getType());
  slot->setAlignment(llvm::Align(32));
  builder_.CreateAlignedStore(vector, slot, slot->getAlign());
  return slot;
}

// LLVM would write a branch for each lane, which multiplies compile time. This is one small loop
// over the set bits of the mask, between memory and a vector on the stack.
Value* VectorMemory::MoveLanes(Value* value, Value* addresses, Value* mask) const {
  llvm::Function* function = builder_.GetInsertBlock()->getParent();
  llvm::Type* type = Stored(lanes_.width);
  Value* staged = Spill(value ? value : llvm::Constant::getNullValue(type));
  Value* table = LanesOf(addresses) > 1 ? Spill(addresses) : nullptr;
  Value* all_bits = builder_.CreateBitCast(mask, builder_.getIntNTy(lanes_.width));
  auto* before = builder_.GetInsertBlock();
  auto* loop = llvm::BasicBlock::Create(builder_.getContext(), "lane", function);
  auto* done = llvm::BasicBlock::Create(builder_.getContext(), "moved", function);
  builder_.CreateCondBr(builder_.CreateIsNull(all_bits), done, loop);

  builder_.SetInsertPoint(loop);
  llvm::PHINode* bits = builder_.CreatePHI(all_bits->getType(), 2);
  Value* lane = builder_.CreateZExtOrTrunc(
      builder_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits, builder_.getTrue()),
      builder_.getInt64Ty());
  llvm::Type* pointer = builder_.getPtrTy();
  Value* far = table ? builder_.CreateLoad(pointer, builder_.CreateGEP(pointer, table, lane))
                     : Address(addresses, lane);
  Value* near = Address(staged, lane);
  builder_.CreateAlignedStore(builder_.CreateAlignedLoad(Stored(1), value ? near : far, kUnaligned),
                              value ? far : near, kUnaligned);
  Value* rest = builder_.CreateAnd(
      bits, builder_.CreateSub(bits, llvm::ConstantInt::get(bits->getType(), 1)));
  bits->addIncoming(all_bits, before);
  bits->addIncoming(rest, loop);
  builder_.CreateCondBr(builder_.CreateIsNull(rest), done, loop);
  builder_.SetInsertPoint(done);
  return value ? nullptr : builder_.CreateAlignedLoad(type, staged, kUnaligned);
}

llvm::Type* VectorMemory::Stored(unsigned lanes) const {
  return TypeOf(builder_, dtype_ == Bool() ? DType::kUInt8 : dtype_, lanes);
}

Value* VectorMemory::ToStored(Value* value) const {
  return dtype_ == Bool() ? builder_.CreateZExt(value, Stored(LanesOf(value))) : value;
}

Value* VectorMemory::FromStored(Value* value) const {
  return dtype_ == Bool() ? builder_.CreateIsNotNull(value) : value;
}

Value* VectorMemory::Address(Value* base, Value* offset) const {
  return builder_.CreateGEP(Stored(1), base, offset);
}

Value* VectorMemory::Load(Value* address, Value* mask) const {
  llvm::Type* type = Stored(lanes_.width);
  const auto whole = [&] { return builder_.CreateAlignedLoad(type, address, kUnaligned); };
  if (!mask) return FromStored(whole());
  if (HasMasks(true) || llvm::isa<llvm::Constant>(mask)) {
    return FromStored(builder_.CreateMaskedLoad(type, address, kUnaligned, mask,
                                                llvm::Constant::getNullValue(type)));
  }
  // A page that holds one active lane can be read anywhere.
  constexpr int64_t kPage = 4096;
  Value* in_page =
      builder_.CreateAnd(builder_.CreatePtrToInt(address, builder_.getInt64Ty()), kPage - 1);
  Value* is_safe = builder_.CreateAnd(
      builder_.CreateICmpULE(in_page,
                             builder_.getInt64(kPage - int64_t{lanes_.width} * ByteSize(dtype_))),
      builder_.CreateOrReduce(mask));
  const auto blended = [&] {
    return builder_.CreateSelect(mask, whole(), llvm::Constant::getNullValue(type));
  };
  return FromStored(
      EmitChoice(builder_, is_safe, blended, [&] { return MoveLanes(nullptr, address, mask); }));
}

Value* VectorMemory::LoadReversed(Value* address, Value* mask) const {
  Value* lowest = Address(address, builder_.getInt64(1 - int64_t{lanes_.width}));
  return builder_.CreateVectorReverse(
      Load(lowest, mask ? builder_.CreateVectorReverse(mask) : nullptr));
}

Value* VectorMemory::Gather(Value* addresses, Value* mask) const {
  if (mask && !HasMasks(false)) return FromStored(MoveLanes(nullptr, addresses, mask));
  llvm::Type* type = Stored(lanes_.width);
  return FromStored(builder_.CreateMaskedGather(type, addresses, kUnaligned, mask,
                                                llvm::Constant::getNullValue(type)));
}

void VectorMemory::Store(Value* value, Value* address) const {
  builder_.CreateAlignedStore(ToStored(value), address, kUnaligned);
}

// Before AVX-512 a masked store is slow where it exists. One piece for each bit of the count is
// not.
void VectorMemory::StoreActive(Value* value, Value* address) const {
  if (!lanes_.mask) return Store(value, address);
  if (target_.vector_bytes == 64) {
    builder_.CreateMaskedStore(ToStored(value), address, kUnaligned, lanes_.mask);
    return;
  }
  Value* staged = Spill(ToStored(value));
  for (int64_t size = lanes_.width; size > 0; size /= 2) {
    const auto copy = [&] {
      Value* first = builder_.CreateAnd(lanes_.active, -2 * size);
      Value* piece = builder_.CreateAlignedLoad(Stored(size), Address(staged, first), kUnaligned);
      builder_.CreateAlignedStore(piece, Address(address, first), kUnaligned);
      return nullptr;
    };
    EmitChoice(builder_, builder_.CreateIsNotNull(builder_.CreateAnd(lanes_.active, size)), copy,
               [] { return nullptr; });
  }
}

Value* VectorMemory::LoadStrided(Value* address, Value* stride) const {
  Value* result = llvm::PoisonValue::get(Stored(lanes_.width));
  for (unsigned lane = 0; lane < lanes_.width; ++lane) {
    Value* element = builder_.CreateAlignedLoad(Stored(1), Row(address, stride, lane), kUnaligned);
    result = builder_.CreateInsertElement(result, element, lane);
  }
  return FromStored(result);
}

void VectorMemory::Scatter(Value* value, Value* addresses, Value* mask) const {
  if (mask && !HasMasks(false)) {
    MoveLanes(ToStored(value), addresses, mask);
  } else {
    builder_.CreateMaskedScatter(ToStored(value), addresses, kUnaligned, mask);
  }
}

VectorMemory VectorMemory::Interleaved(int64_t stride, int64_t count) const {
  Value* active = builder_.CreateAdd(builder_.CreateMul(lanes_.active, builder_.getInt64(stride)),
                                     builder_.getInt64(count - stride));
  return {builder_, target_, dtype_,
          FirstLanes(builder_, llvm::PowerOf2Ceil(lanes_.width * stride), active)};
}

std::vector<Value*> VectorMemory::LoadInterleaved(Value* address, int stride, int count) const {
  std::vector<Value*> values;
  if (lanes_.mask) {
    const VectorMemory memory = Interleaved(stride, count);
    Value* all = memory.Load(address, memory.lanes_.mask);
    for (int k = 0; k < count; ++k)
      values.push_back(
          builder_.CreateShuffleVector(all, llvm::createStrideMask(k, stride, lanes_.width)));
    return values;
  }
  // Two overlapping loads of whole vectors end exactly at the last element that is wanted.
  const int span = static_cast<int>(lanes_.width - 1) * stride + count;
  const int half = static_cast<int>(llvm::PowerOf2Ceil(span) / 2);
  Value* low = builder_.CreateAlignedLoad(Stored(half), address, kUnaligned);
  Value* high = builder_.CreateAlignedLoad(
      Stored(half), Address(address, builder_.getInt64(span - half)), kUnaligned);
  for (int k = 0; k < count; ++k) {
    auto picks = llvm::createStrideMask(k, stride, lanes_.width);
    for (int& pick : picks) pick += pick < half ? 0 : 2 * half - span;
    values.push_back(FromStored(builder_.CreateShuffleVector(low, high, picks)));
  }
  return values;
}

void VectorMemory::StoreInterleaved(llvm::ArrayRef<Value*> values, Value* address) const {
  Value* all = llvm::concatenateVectors(builder_, values);
  auto picks = llvm::createInterleaveMask(lanes_.width, values.size());
  if (!lanes_.mask) return Store(builder_.CreateShuffleVector(all, picks), address);
  const VectorMemory memory = Interleaved(std::ssize(values), std::ssize(values));
  picks.resize(memory.lanes_.width);
  memory.StoreActive(builder_.CreateShuffleVector(all, picks), address);
}

// An idle lane stands on the last active one, which needs neither a mask nor a branch.
Value* VectorMemory::Row(Value* address, Value* stride, unsigned lane) const {
  Value* row = builder_.getInt64(lane);
  if (lanes_.active && lane > 0) {
    Value* last = builder_.CreateSub(lanes_.active, builder_.getInt64(1));
    row = builder_.CreateSelect(builder_.CreateICmpULT(row, last), row, last);
  }
  return Address(address, builder_.CreateMul(row, stride));
}

// Transposes each 4 by 4 block in place. No element crosses a block, so the shuffles are cheap.
VectorMemory::Quad VectorMemory::Transpose(const Quad& rows) const {
  const auto shuffle = [&](Value* a, Value* b, const std::array<int, 4>& pattern) {
    const int width = static_cast<int>(lanes_.width);
    llvm::SmallVector<int> picks;
    for (int block = 0; block < width; block += 4) {
      for (const int pick : pattern) picks.push_back(block + pick % 4 + pick / 4 * width);
    }
    return builder_.CreateShuffleVector(a, b, picks);
  };
  Quad columns{};
  for (const int side : {0, 2}) {
    Value* upper = shuffle(rows[0], rows[1], {side, side + 4, side + 1, side + 5});
    Value* lower = shuffle(rows[2], rows[3], {side, side + 4, side + 1, side + 5});
    columns[side] = shuffle(upper, lower, {0, 1, 4, 5});
    columns[side + 1] = shuffle(upper, lower, {2, 3, 6, 7});
  }
  return columns;
}

VectorMemory::Quad VectorMemory::LoadTransposed(Value* address, Value* stride) const {
  Quad rows{};
  for (unsigned k = 0; k < 4; ++k) {
    llvm::SmallVector<Value*> pieces;
    for (unsigned lane = k; lane < lanes_.width; lane += 4) {
      pieces.push_back(
          builder_.CreateAlignedLoad(Stored(4), Row(address, stride, lane), kUnaligned));
    }
    rows[k] = pieces.size() == 1 ? pieces[0] : llvm::concatenateVectors(builder_, pieces);
  }
  Quad columns = Transpose(rows);
  for (Value*& column : columns) column = FromStored(column);
  return columns;
}

void VectorMemory::StoreTransposed(Quad values, Value* address, Value* stride) const {
  for (Value*& value : values) value = ToStored(value);
  const Quad rows = Transpose(values);
  for (unsigned i = 0; i < lanes_.width; ++i) {
    // In a tail the last active lane writes after the idle ones that stand on it.
    const unsigned lane = lanes_.active ? lanes_.width - 1 - i : i;
    Value* piece = builder_.CreateShuffleVector(rows[lane % 4],
                                                llvm::createSequentialMask(lane / 4 * 4, 4, 0));
    builder_.CreateAlignedStore(piece, Row(address, stride, lane), kUnaligned);
  }
}

}  // namespace tenfuse::codegen
