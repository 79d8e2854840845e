#include "codegen/size_slots.h"

#include "ir/context.h"
#include "support/check.h"

namespace tenfuse::codegen {

using ir::Index;
using ir::Op;
using runtime::Slot;
using Kind = runtime::SizeInstruction::Kind;

Slot SizeSlots::NewSlot(int64_t initial) {
  signature_.initial_sizes.push_back(initial);
  return static_cast<Slot>(signature_.initial_sizes.size()) - 1;
}

Slot SizeSlots::Apply(Kind kind, Slot a, Slot b) {
  return signature_.instructions.emplace_back(runtime::SizeInstruction{kind, NewSlot(0), a, b})
      .result;
}

Slot SizeSlots::operator()(Index size) {
  if (size.IsConstant()) {
    if (!constants_.contains(size.constant()))
      constants_[size.constant()] = NewSlot(size.constant());
    return constants_[size.constant()];
  }
  if (!nodes_.contains(size.node())) {
    const Slot slot = Compile(size);
    nodes_[size.node()] = slot;
  }
  return nodes_[size.node()];
}

std::vector<Slot> SizeSlots::operator()(std::span<const Index> sizes) {
  std::vector<Slot> slots;
  for (const Index size : sizes) slots.push_back((*this)(size));
  return slots;
}

Slot SizeSlots::Compile(Index size) {
  Ensure(size.IsSize(), "a launch computes sizes from symbols alone");
  if (size.Is(Op::kSymbol))
    return signature_.symbols.emplace_back(NewSlot(0), size.node()->context->NumberOf(size)).first;
  std::vector<Slot> operands;
  for (size_t i = 0; i < size.node()->operands.size(); ++i) {
    operands.push_back((*this)(size.operand(i)));
    if (size.Is(Op::kSum) && size.node()->coefficients[i] != 1) {
      operands[i] = Apply(Kind::kMultiply, operands[i], (*this)(size.node()->coefficients[i]));
    }
  }
  if (ConstantTerm(size) != 0) operands.push_back((*this)(ConstantTerm(size)));
  if (size.Is(Op::kStep)) return Apply(Kind::kNotOne, operands[0], operands[0]);
  if (size.Is(Op::kPowerOfTwo)) return Apply(Kind::kPowerOfTwo, operands[0], operands[0]);
  static const std::map<Op, Kind> kinds = {{Op::kSum, Kind::kAdd},
                                           {Op::kProduct, Kind::kMultiply},
                                           {Op::kQuotient, Kind::kQuotient},
                                           {Op::kRemainder, Kind::kRemainder},
                                           {Op::kLeast, Kind::kMin},
                                           {Op::kGreatest, Kind::kMax},
                                           {Op::kBroadcast, Kind::kBroadcast}};
  Slot result = operands[0];
  for (const Slot operand : std::span(operands).subspan(1))
    result = Apply(kinds.at(size.node()->op), result, operand);
  return result;
}

}  // namespace tenfuse::codegen
