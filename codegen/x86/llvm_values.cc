#include "codegen/x86/llvm_values.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>

#include <ranges>

#include "ir/rewrite.h"
#include "runtime/memory.h"
#include "support/check.h"

namespace tenfuse::codegen {
namespace {

using ir::Expr;
using ir::Index;
using ir::Op;
using llvm::Value;

constexpr int64_t kMaxInterleavedStride = 4;

}  // namespace

ValueEmitter::ValueEmitter(Builder& builder, const CpuTarget& target, Value* failure)
    : builder_(builder), target_(target), failure_(failure) {}

void ValueEmitter::EnterScope() {
  scopes_.emplace_back();
  bases_.emplace_back();
}

void ValueEmitter::LeaveScope() {
  scopes_.pop_back();
  bases_.pop_back();
}

void ValueEmitter::EnterVector(Index lane, int width) {
  Ensure(lanes_.width == 1, "vector loops do not nest");
  Value* active = lane.extent() == width ? nullptr : Emit(lane.extent());
  EnterScope();
  lane_ = lane;
  lanes_ = FirstLanes(builder_, width, active);
  Bind(lane, Iota(DType::kInt64));
}

void ValueEmitter::LeaveVector() {
  LeaveScope();
  lanes_ = {};
}

void ValueEmitter::Invalidate(const ir::Buffer* buffer) {
  for (auto& scope : scopes_) {
    std::erase_if(scope, [&](const auto& entry) { return Expr(entry.first).Reads(buffer); });
  }
  for (auto& bases : bases_)
    std::erase_if(bases, [&](const Base& base) { return Expr(base.offset.node()).Reads(buffer); });
}

void ValueEmitter::Expect(std::span<const Expr> values) {
  expected_ = {};
  if (lanes_.width == 1) return;
  for (const Expr e : PostOrder(values)) {
    if (e.Is(Op::kLoad) && Varies(e) && e.guard().IsConstant(1)) expected_.Add(e);
  }
}

Value* ValueEmitter::Find(Expr e) const {
  for (const auto& scope : scopes_) {
    if (const auto found = scope.find(e.node()); found != scope.end()) return found->second;
  }
  return nullptr;
}

Value* ValueEmitter::Emit(Index e) {
  return e.IsConstant() ? builder_.getInt64(e.constant()) : Emit(Expr(e.node()));
}

Value* ValueEmitter::Emit(Expr e) {
  if (e.Is(Op::kConst)) return EmitConstant(builder_, e.dtype(), e->value);
  if (Value* known = Find(e)) return known;
  Value* value = EmitNew(e);
  return scopes_.back()[e.node()] = value;
}

Value* ValueEmitter::EmitLike(Expr e, Expr context) {
  Value* value = Emit(e);
  return Varies(context) && !Varies(e) ? builder_.CreateVectorSplat(lanes_.width, value) : value;
}

Value* ValueEmitter::EmitNew(Expr e) {
  Ensure(!e.Is(Op::kVar) && !e.Is(Op::kSymbol), "each variable is bound before it is used");
  if (e.Is(Op::kLoad)) return EmitLoad(e);
  if (e.Is(Op::kCheck)) return EmitCheck(e);
  if (e.Is(Op::kShuffle)) return EmitShuffle(e);
  if (e.Is(Op::kAfter)) {
    Emit(e.operand(0));
    return EmitLike(e.operand(1), e);
  }
  if (e.Is(Op::kSelect) && IsLibraryCall(e.operand(1))) return EmitRareSelect(e);
  if (e.Is(Op::kNonNegative) && Varies(e)) {
    const auto linear = AsLinear(e.operand(0).AsIndex(), lane_);
    if (linear && (linear->stride == 1 || linear->stride == -1)) return EmitLaneCondition(*linear);
  }
  llvm::SmallVector<Value*> operands;
  for (const ir::Node* operand : e->operands) operands.push_back(EmitLike(Expr(operand), e));
  return EmitOperation(builder_, target_, e, operands);
}

Value* ValueEmitter::Iota(DType dtype) {
  return builder_.CreateStepVector(TypeOf(builder_, dtype, lanes_.width));
}

Value* ValueEmitter::Active(Value* condition) {
  return lanes_.mask && LanesOf(condition) > 1 ? builder_.CreateAnd(condition, lanes_.mask)
                                               : condition;
}

Value* ValueEmitter::Any(Value* condition) {
  return LanesOf(condition) > 1 ? builder_.CreateOrReduce(condition) : condition;
}

void ValueEmitter::When(Value* condition, const std::function<void()>& then, bool rarely) {
  const auto inside = [&] {
    EnterScope();
    then();
    LeaveScope();
    return nullptr;
  };
  EmitChoice(builder_, condition, inside, [] { return nullptr; }, rarely);
}

// Returns from the kernel with the first failing lane's values.
Value* ValueEmitter::EmitCheck(Expr check) {
  Value* failed = Active(builder_.CreateNot(Emit(check.operand(1))));
  const std::array<Value*, 3> fields = {builder_.getInt64(check->value), Emit(check.operand(2)),
                                        Emit(check.operand(3))};
  const auto fail = [&] {
    Value* lane = builder_.getInt32(0);
    if (LanesOf(failed) > 1) {
      Value* bits = builder_.CreateBitCast(failed, builder_.getIntNTy(lanes_.width));
      lane = builder_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits, builder_.getTrue());
    }
    for (unsigned i = 0; i < fields.size(); ++i) {
      Value* field =
          LanesOf(fields[i]) > 1 ? builder_.CreateExtractElement(fields[i], lane) : fields[i];
      builder_.CreateStore(field, builder_.CreateConstGEP1_32(builder_.getInt64Ty(), failure_, i));
    }
    builder_.CreateRet(builder_.getFalse());
  };
  When(Any(failed), fail, true);
  return EmitLike(check.operand(0), check);
}

Value* ValueEmitter::EmitShuffle(Expr shuffle) {
  llvm::SmallVector<int> sources;
  for (int64_t lane = 0; lane < int64_t{lanes_.width}; ++lane) {
    const Index at = lane;
    sources.push_back(
        static_cast<int>(Substitute(shuffle.operand(1), {&lane_, 1}, {&at, 1})->value));
  }
  return builder_.CreateShuffleVector(EmitLike(shuffle.operand(0), shuffle), sources);
}

// The library is called only if some lane wants its result.
Value* ValueEmitter::EmitRareSelect(Expr select) {
  Value* condition = EmitLike(select.operand(0), select);
  Value* usual = EmitLike(select.operand(2), select);
  const auto call = [&] {
    EnterScope();
    Value* rare = EmitLike(select.operand(1), select);
    LeaveScope();
    return builder_.CreateSelect(condition, rare, usual);
  };
  return EmitChoice(builder_, Any(Active(condition)), call, [&] { return usual; }, true);
}

// base +- lane >= 0, compared in 32 bits once the base is clamped to where the lanes can matter.
Value* ValueEmitter::EmitLaneCondition(const ir::Linear& linear) {
  const int64_t width = lanes_.width;
  Value* base =
      builder_.CreateTrunc(Emit(Clamp(linear.base, -width, width)), builder_.getInt32Ty());
  Value* lanes = linear.stride == 1 ? builder_.CreateNeg(Iota(DType::kInt32)) : Iota(DType::kInt32);
  return builder_.CreateICmpSGE(builder_.CreateVectorSplat(width, base), lanes);
}

VectorMemory ValueEmitter::MemoryFor(Expr access) const {
  return {builder_, target_, access.dtype(), Varies(access) ? lanes_ : Lanes()};
}

void ValueEmitter::HoistAddress(Expr access, std::span<const int> changing) {
  Index fixed;
  for (const ir::Term& term : Terms(access.offset())) {
    if (std::ranges::none_of(changing, [&](int id) { return term.monomial->Uses(id); }))
      fixed = fixed + Index::Of(term.monomial) * term.coefficient;
  }
  const auto known = [&](const Base& base) {
    return base.buffer == access->buffer && base.offset == fixed;
  };
  if (fixed == 0 || std::ranges::any_of(bases_.back(), known)) return;
  Value* address = AddressOf(access, fixed);
  bases_.back().push_back({access->buffer, fixed, address});
}

Value* ValueEmitter::AddressOf(Expr access, Index offset) {
  // The constant goes last, where it becomes a displacement from an address that neighbours share.
  const int64_t constant = ConstantTerm(offset);
  const size_t terms = Terms(offset).size();
  Value* start = addresses_.at(access->buffer);
  Index rest = offset - constant;
  for (const Base& base : std::views::join(bases_)) {
    if (base.buffer != access->buffer) continue;
    const Index other = offset - constant - base.offset;
    const size_t left = Terms(other).size();
    if (left + Terms(base.offset).size() == terms && left < Terms(rest).size())
      std::tie(start, rest) = std::pair(base.address, other);
  }
  const VectorMemory memory = MemoryFor(access);
  return memory.Address(rest == 0 ? start : memory.Address(start, Emit(rest)),
                        builder_.getInt64(constant));
}

Value* ValueEmitter::EveryAddressOf(Expr access) {
  const VectorMemory memory = MemoryFor(access);
  const auto linear = AsLinear(access.offset(), lane_);
  if (!linear) return memory.Address(addresses_.at(access->buffer), Emit(access.offset()));
  return memory.Address(AddressOf(access, linear->base),
                        EmitLike(Expr(access.context(), linear->stride * lane_), access));
}

Index ValueEmitter::BaseOf(Expr access) const {
  return SplitMultiples(access.offset(), lane_).rest;
}

// A guard that all lanes share needs no mask: where it is false, they read zeros from elsewhere.
Value* ValueEmitter::AddressOrZeros(Expr load, Index offset) {
  Value* address = AddressOf(load, offset);
  if (load.guard().IsConstant(1)) return address;
  const int64_t bytes = kMaxInterleavedStride * lanes_.width * ByteSize(load.dtype());
  llvm::Module& module = *builder_.GetInsertBlock()->getModule();
  llvm::GlobalVariable* zeros = module.getOrInsertGlobal(
      fmt::format("zeros{}", bytes), llvm::ArrayType::get(builder_.getInt8Ty(), bytes));
  zeros->setInitializer(llvm::Constant::getNullValue(zeros->getValueType()));
  zeros->setLinkage(llvm::GlobalValue::PrivateLinkage);
  zeros->setConstant(true);
  return builder_.CreateSelect(Emit(load.guard()), address, zeros);
}

Value* ValueEmitter::EmitLoad(Expr load) {
  const VectorMemory memory = MemoryFor(load);
  if (!Varies(load)) return memory.Load(AddressOrZeros(load, load.offset()), nullptr);
  const bool guarded = !load.guard().IsConstant(1);
  const auto mask = [&] { return guarded ? Active(EmitLike(load.guard(), load)) : lanes_.mask; };
  if (const auto linear = AsLinear(load.offset(), lane_)) {
    const bool shared = !Varies(load.guard());
    if (linear->stride == 1 && !shared) return memory.Load(AddressOf(load, linear->base), mask());
    // Locals are padded.
    if (linear->stride == 1)
      return memory.Load(AddressOrZeros(load, linear->base),
                         load->buffer->IsLocal() ? nullptr : lanes_.mask);
    if (linear->stride == -1) return memory.LoadReversed(AddressOf(load, linear->base), mask());
    if (!guarded && LoadRun(load, *linear)) return Find(load);
    if (shared && Interleaves(*linear))
      return memory.LoadInterleaved(AddressOrZeros(load, linear->base),
                                    int(linear->stride.constant()), 1)[0];
    if (!guarded && target_.vector_bytes < 64)
      return memory.LoadStrided(AddressOf(load, linear->base), Emit(linear->stride));
  }
  return memory.Gather(EveryAddressOf(load), mask());
}

bool ValueEmitter::Interleaves(const ir::Linear& linear) const {
  return linear.stride.constant() >= 2 && linear.stride.constant() <= kMaxInterleavedStride;
}

bool ValueEmitter::LoadRun(Expr load, const ir::Linear& linear) {
  const VectorMemory memory = MemoryFor(load);
  const std::vector<Expr> run = expected_.RunOf(load);
  const auto remember = [&](std::span<const Expr> loads, std::span<Value* const> values) {
    for (size_t i = 0; i < loads.size(); ++i) {
      if (!Find(loads[i])) scopes_.back()[loads[i].node()] = values[i];
    }
    return true;
  };
  if (run.size() >= 4) {
    const auto quad = QuadOf(run, load);
    return remember(quad,
                    memory.LoadTransposed(AddressOf(load, BaseOf(quad[0])), Emit(linear.stride)));
  }
  if (!Interleaves(linear)) return false;
  const int64_t stride = linear.stride.constant();
  return remember(
      run, memory.LoadInterleaved(AddressOf(load, BaseOf(run[0])), int(stride), int(run.size())));
}

void ValueEmitter::Store(Expr target, Expr value) {
  Ensure(Varies(target) || !Varies(value), "each lane stores to an element of its own");
  const auto linear = Varies(target) ? AsLinear(target.offset(), lane_) : std::nullopt;
  if (linear && linear->stride != 1) {
    waiting_stores_.emplace_back(target, EmitLike(value, target));
  } else {
    StoreNow(target, EmitLike(value, target));
  }
}

void ValueEmitter::StoreNow(Expr target, Value* value) {
  const VectorMemory memory = MemoryFor(target);
  const auto linear =
      Varies(target) ? AsLinear(target.offset(), lane_) : ir::Linear{1, target.offset()};
  Value* mask = Varies(target) ? lanes_.mask : nullptr;
  if (!linear || linear->stride != 1) {
    memory.Scatter(value, EveryAddressOf(target), mask);
  } else if (Value* address = AddressOf(target, linear->base); mask && target->buffer->IsLocal()) {
    // A blend is cheaper than a masked store, and lets the local live in registers.
    memory.Store(builder_.CreateSelect(mask, value, memory.Load(address, nullptr)), address);
  } else {
    memory.StoreActive(value, address);
  }
  Invalidate(target->buffer);
}

bool ValueEmitter::ReadsWaitingStore(Expr value) const {
  return std::ranges::any_of(waiting_stores_,
                             [&](const auto& store) { return value.Reads(store.first->buffer); });
}

void ValueEmitter::FlushStores() {
  AccessRuns runs;
  std::unordered_map<const ir::Node*, Value*> values;
  for (const auto& [target, value] : waiting_stores_) {
    runs.Add(target);
    values[target.node()] = value;
  }
  for (const auto& [target, value] : waiting_stores_) {
    const std::vector<Expr> run = runs.RunOf(target);
    const Index stride = SplitMultiples(target.offset(), lane_).quotient;
    const VectorMemory memory = MemoryFor(target);
    const std::span<const Expr> group = run.size() >= 4 ? QuadOf(run, target) : std::span(run);
    llvm::SmallVector<Value*> parts;
    for (const Expr member : group) parts.push_back(values[member.node()]);
    const bool dense = stride == std::ssize(run);
    if (run.size() < 4 && !dense) {
      StoreNow(target, value);
    } else if (target == group.back()) {
      Value* address = AddressOf(target, BaseOf(group[0]));
      if (run.size() < 4) memory.StoreInterleaved(parts, address);
      if (run.size() >= 4)
        memory.StoreTransposed({parts[0], parts[1], parts[2], parts[3]}, address, Emit(stride));
      Invalidate(target->buffer);
    }
  }
  waiting_stores_.clear();
}

void ValueEmitter::Accumulate(Op combine, Expr target, Expr value) {
  const DType dtype = value.dtype();
  const bool across_lanes = lanes_.width > 1 && !Varies(target);
  if (combine == Op::kAdd && value.Is(Op::kMul) && IsFloat(dtype) && dtype == target.dtype() &&
      !across_lanes) {
    Value* a = EmitLike(value.operand(0), target);
    Value* b = EmitLike(value.operand(1), target);
    return StoreNow(target, EmitFma(builder_, target_, a, b, Emit(target)));
  }
  Value* term = EmitLike(value, across_lanes ? Expr(lane_.node()) : target);
  if (across_lanes && lanes_.mask) {
    Value* identity = EmitConstant(builder_, dtype, IdentityOf(combine, dtype));
    term = builder_.CreateSelect(lanes_.mask, term,
                                 builder_.CreateVectorSplat(lanes_.width, identity));
  }
  for (unsigned half = across_lanes ? lanes_.width / 2 : 0; half > 0; half /= 2) {
    const auto part = [&](unsigned first) {
      return half == 1
                 ? builder_.CreateExtractElement(term, first)
                 : builder_.CreateShuffleVector(term, llvm::createSequentialMask(first, half, 0));
    };
    Value* low = part(0);
    term = EmitBinary(builder_, combine, dtype, low, part(half));
  }
  term = EmitCast(builder_, term, dtype, target.dtype());
  StoreNow(target, EmitBinary(builder_, combine, target.dtype(), term, Emit(target)));
}

void ValueEmitter::Prefetch(Expr target) {
  // A tail shares its cache line with the next row, or with the last whole vector.
  if (lanes_.mask) return;
  const unsigned per_line = runtime::kAlignment / ByteSize(target.dtype());
  for (unsigned lane = 0; lane < lanes_.width; lane += per_line) {
    Value* address = AddressOf(target, (Varies(target) ? BaseOf(target) : target.offset()) + lane);
    builder_.CreateIntrinsic(
        llvm::Intrinsic::prefetch, {address->getType()},
        {address, builder_.getInt32(0), builder_.getInt32(3), builder_.getInt32(1)});
  }
}

}  // namespace tenfuse::codegen
