#include "hlir/interpreter.h"

#include <array>

#include "support/arithmetic.h"
#include "support/text.h"

namespace tenfuse::hlir {

using ir::Bits;

// An expression's nodes in order, each with a slot for its value.
class Interpreter::Tape {
 public:
  Tape(const Interpreter& interpreter, Expr root) {
    std::unordered_map<const ir::Node*, size_t> slots;
    for (const Expr node : PostOrder(root)) {
      Instruction instruction{.node = node};
      for (const ir::Node* operand : node->operands) instruction.operands.push_back(slots[operand]);
      if (node.Is(Op::kLoad)) {
        instruction.data = interpreter.data_.at(node->buffer);
        for (const Index size : node->buffer->shape)
          instruction.shape.push_back(interpreter.Size(size));
      }
      slots[node.node()] = instructions_.size();
      instructions_.push_back(std::move(instruction));
      values_.push_back(node.Is(Op::kSymbol) ? interpreter.symbols_.at(node.node()) : node->value);
    }
  }

  Bits Run(std::span<const int64_t> point) {
    for (size_t i = 0; i < instructions_.size(); ++i) {
      if (!instructions_[i].operands.empty()) values_[i] = Step(instructions_[i], point);
    }
    return values_.back();
  }

 private:
  struct Instruction {
    Expr node;
    std::vector<size_t> operands;
    const void* data = nullptr;
    std::vector<int64_t> shape;
  };

  Bits Step(const Instruction& instruction, std::span<const int64_t> point) const {
    const Expr node = instruction.node;
    const size_t count = instruction.operands.size();
    const auto operand = [&](size_t i) { return values_[instruction.operands[i]]; };
    // Unsigned, since an index under a false guard may be anything.
    uint64_t total = node.Is(Op::kProduct) ? 1 : node->value;
    switch (node.op()) {
      case Op::kVar: return point[node->value];
      case Op::kSum:
        for (size_t i = 0; i < count; ++i) total += uint64_t(operand(i)) * node->coefficients[i];
        return static_cast<Bits>(total);
      case Op::kProduct:
        for (size_t i = 0; i < count; ++i) total *= operand(i);
        return static_cast<Bits>(total);
      case Op::kQuotient: return FloorQuotient(operand(0), operand(1));
      case Op::kRemainder: return FloorRemainder(operand(0), operand(1));
      case Op::kLeast: return std::min(operand(0), operand(1));
      case Op::kGreatest: return std::max(operand(0), operand(1));
      case Op::kBroadcast: return operand(0) == 1 ? operand(1) : operand(0);
      case Op::kStep: return operand(0) != 1;
      case Op::kNonNegative: return operand(0) >= 0;
      case Op::kAfter: return operand(1);
      case Op::kCheck:
        if (operand(1) != 0) return operand(0);
        throw Error(FillBlanks(node.context().messages()[node->value],
                               std::array{std::to_string(operand(2)), std::to_string(operand(3))}));
      case Op::kLoad: {
        if (operand(0) == 0) return 0;
        int64_t offset = 0;
        for (size_t i = 1; i < count; ++i) {
          Ensure(operand(i) >= 0 && operand(i) < instruction.shape[i - 1], "a read is in range");
          offset = offset * instruction.shape[i - 1] + operand(i);
        }
        return ir::ReadScalar(node.dtype(), instruction.data, offset);
      }
      default: {
        std::array<Bits, 3> operands{};
        for (size_t i = 0; i < count; ++i) operands[i] = operand(i);
        return Evaluate(node.op(), node.dtype(), node.operand(0).dtype(), operands);
      }
    }
  }

  std::vector<Instruction> instructions_;
  std::vector<Bits> values_;
};

int64_t Interpreter::Size(Index size) const {
  return size.IsConstant() ? size.constant() : Tape(*this, Expr(size.node())).Run({});
}

void Interpreter::Run(const Definition& definition, void* result) {
  std::vector<int64_t> extents;
  for (const Index extent : definition.Extents()) extents.push_back(Size(extent));
  std::vector<int64_t> point(extents.size());
  const auto advance = [&](size_t begin, size_t end) {
    for (size_t axis = end; axis-- > begin;) {
      if (++point[axis] < extents[axis]) return;
      point[axis] = 0;
    }
  };
  const int64_t elements = Size(ir::Product(definition.buffer->shape));
  const int64_t terms = Size(ir::Product(definition.reduce_extents));
  const DType dtype = definition.buffer->dtype;
  const Op combine = definition.combine;
  const bool extended = IsFloat(dtype) && (combine == Op::kAdd || combine == Op::kMul);
  Tape tape(*this, definition.body);

  const auto reduce = [&] {
    Bits total = IdentityOf(combine, dtype);
    long double real = ir::ToReal(dtype, total);
    for (int64_t k = 0; k < terms; ++k, advance(definition.rank(), point.size())) {
      const Bits term = tape.Run(point);
      if (!extended) total = Evaluate(combine, dtype, dtype, std::array{term, total});
      if (extended && combine == Op::kAdd) real += ir::ToReal(dtype, term);
      if (extended && combine == Op::kMul) real *= ir::ToReal(dtype, term);
    }
    return extended ? ir::FromReal(dtype, real) : total;
  };
  for (int64_t i = 0; i < elements; ++i, advance(0, definition.rank())) {
    ir::WriteScalar(dtype, result, i, definition.IsReduction() ? reduce() : tape.Run(point));
  }
  Bind(definition.buffer, result);
}

}  // namespace tenfuse::hlir
