#include "hlir/interpreter.h"

#include <array>
#include <cmath>

#include "support/arithmetic.h"
#include "support/interrupt.h"
#include "support/text.h"

namespace tenfuse::hlir {

using ir::Bits;

namespace {

// What a reduction or a scan has combined so far.
class Total {
 public:
  Total(Op combine, DType dtype, Bits start)
      : combine_(combine), dtype_(dtype), bits_(start), real_(ir::ToReal(dtype, start)) {}

  void Take(Bits term) {
    if (!IsExtended()) {
      bits_ = Evaluate(combine_, dtype_, dtype_, std::array{term, bits_});
      return;
    }
    const long double x = ir::ToReal(dtype_, term);
    if (combine_ == Op::kAdd) real_ += x;
    if (combine_ == Op::kMul) real_ *= x;
    if (combine_ == Op::kLogAddExp)
      real_ = std::max(x, real_) + std::log1p(std::exp(x == real_ ? 0 : -std::fabs(x - real_)));
  }
  Bits Value() const { return IsExtended() ? ir::FromReal(dtype_, real_) : bits_; }

 private:
  bool IsExtended() const {
    return IsFloat(dtype_) &&
           (combine_ == Op::kAdd || combine_ == Op::kMul || combine_ == Op::kLogAddExp);
  }

  Op combine_;
  DType dtype_;
  Bits bits_;
  long double real_;
};

// In place.
void RunScan(const Definition& definition, Scan scan, std::span<const int64_t> shape,
             int64_t elements, void* data) {
  const DType dtype = definition.buffer->dtype;
  const int64_t length = shape[scan.axis];
  int64_t stride = 1;
  for (const int64_t size : shape.subspan(scan.axis + 1)) stride *= size;
  for (int64_t line = 0; line * length < elements; ++line) {
    Total total(definition.combine, dtype, ScanStart(definition.combine, dtype));
    for (int64_t k = 0; k < length; ++k) {
      const int64_t at =
          (line / stride * length + (scan.reverse ? length - 1 - k : k)) * stride + line % stride;
      total.Take(ir::ReadScalar(dtype, data, at));
      ir::WriteScalar(dtype, data, at, total.Value());
    }
  }
}

}  // namespace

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
    if (++runs_ == 0) AllowInterrupt();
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
  uint8_t runs_ = 0;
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
  Tape tape(*this, definition.body);

  const auto reduce = [&] {
    Total total(combine, dtype, IdentityOf(combine, dtype));
    for (int64_t k = 0; k < terms; ++k, advance(definition.rank(), point.size()))
      total.Take(tape.Run(point));
    return total.Value();
  };
  for (int64_t i = 0; i < elements; ++i, advance(0, definition.rank())) {
    ir::WriteScalar(dtype, result, i, definition.IsReduction() ? reduce() : tape.Run(point));
  }
  if (definition.scan) RunScan(definition, *definition.scan, extents, elements, result);
  Bind(definition.buffer, result);
}

}  // namespace tenfuse::hlir
