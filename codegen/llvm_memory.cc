#include "codegen/llvm_memory.h"

#include <llvm/Analysis/VectorUtils.h>

namespace tenfuse::codegen {
namespace {

using llvm::Value;

// Users' arrays may start at any byte.
constexpr llvm::Align kUnaligned;

}  // namespace

VectorMemory::VectorMemory(Builder& builder, DType dtype, const Lanes& lanes)
    : builder_(builder), dtype_(dtype), lanes_(lanes) {}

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
  if (!mask) return FromStored(builder_.CreateAlignedLoad(type, address, kUnaligned));
  return FromStored(builder_.CreateMaskedLoad(type, address, kUnaligned, mask,
                                              llvm::Constant::getNullValue(type)));
}

Value* VectorMemory::LoadReversed(Value* address, Value* mask) const {
  Value* lowest = Address(address, builder_.getInt64(1 - int64_t{lanes_.width}));
  return builder_.CreateVectorReverse(
      Load(lowest, mask ? builder_.CreateVectorReverse(mask) : nullptr));
}

Value* VectorMemory::Gather(Value* addresses, Value* mask) const {
  llvm::Type* type = Stored(lanes_.width);
  return FromStored(builder_.CreateMaskedGather(type, addresses, kUnaligned, mask,
                                                llvm::Constant::getNullValue(type)));
}

void VectorMemory::Store(Value* value, Value* address, Value* mask) const {
  if (mask) {
    builder_.CreateMaskedStore(ToStored(value), address, kUnaligned, mask);
  } else {
    builder_.CreateAlignedStore(ToStored(value), address, kUnaligned);
  }
}

void VectorMemory::Scatter(Value* value, Value* addresses, Value* mask) const {
  builder_.CreateMaskedScatter(ToStored(value), addresses, kUnaligned, mask);
}

std::vector<Value*> VectorMemory::LoadInterleaved(Value* address, int stride, int count) const {
  // Two overlapping loads of whole vectors end exactly at the last element that is wanted.
  const int span = static_cast<int>(lanes_.width - 1) * stride + count;
  const int half = static_cast<int>(llvm::PowerOf2Ceil(span) / 2);
  Value* low = builder_.CreateAlignedLoad(Stored(half), address, kUnaligned);
  Value* high = builder_.CreateAlignedLoad(
      Stored(half), Address(address, builder_.getInt64(span - half)), kUnaligned);
  std::vector<Value*> values;
  for (int k = 0; k < count; ++k) {
    auto picks = llvm::createStrideMask(k, stride, lanes_.width);
    for (int& pick : picks) pick += pick < half ? 0 : 2 * half - span;
    values.push_back(FromStored(builder_.CreateShuffleVector(low, high, picks)));
  }
  return values;
}

void VectorMemory::StoreInterleaved(llvm::ArrayRef<Value*> values, Value* address) const {
  llvm::SmallVector<Value*> stored;
  for (Value* value : values) stored.push_back(ToStored(value));
  Value* all = llvm::concatenateVectors(builder_, stored);
  Value* mixed =
      builder_.CreateShuffleVector(all, llvm::createInterleaveMask(lanes_.width, values.size()));
  builder_.CreateAlignedStore(mixed, address, kUnaligned);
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
