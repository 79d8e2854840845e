#pragma once

#include <tenfuse/program.h>

#include "frontend/saving/upgrades.h"
#include "runtime/storage/codec.h"

namespace tenfuse {

// A program as it is saved. Operators, attributes, dtypes and the size algebra all go by name, so
// nothing here depends on the order of one of the compiler's enums.
namespace saved {

struct Value {
  size_t number;
  TENFUSE_FIELDS(number)
};
struct Expression {
  size_t number;
  TENFUSE_FIELDS(number)
};
struct DTypeName {
  std::string name;
  TENFUSE_FIELDS(name)
};
struct Elements {
  std::string dtype;
  size_t section;
  TENFUSE_FIELDS(dtype, section)
};

using Size = std::variant<int64_t, Expression>;
using Argument = std::variant<Value, bool, Size, uint64_t, double, std::string, DTypeName,
                              std::vector<Size>, Elements>;

// Its operands are earlier nodes.
struct Node {
  std::string op;
  std::string symbol;
  std::vector<Size> operands;
  std::vector<int64_t> coefficients;  // Of a sum, which also has the constant.
  int64_t constant;
  TENFUSE_FIELDS(op, symbol, operands, coefficients, constant)
};

struct Operation {
  std::string name;
  std::vector<Argument> operands;
  std::vector<std::pair<std::string, Argument>> attributes;
  size_t result_count;
  TENFUSE_FIELDS(name, operands, attributes, result_count)
};

struct Program {
  std::string name;
  std::vector<Node> nodes;
  std::vector<Operation> operations;
  std::vector<Value> outputs;
  std::vector<std::string> output_names;
  TENFUSE_FIELDS(name, nodes, operations, outputs, output_names)
};

inline constexpr std::array<std::pair<ir::Op, std::string_view>, 10> kNodeNames = {{
    {ir::Op::kSymbol, "symbol"},
    {ir::Op::kSum, "sum"},
    {ir::Op::kProduct, "product"},
    {ir::Op::kQuotient, "quotient"},
    {ir::Op::kRemainder, "remainder"},
    {ir::Op::kLeast, "min"},
    {ir::Op::kGreatest, "max"},
    {ir::Op::kBroadcast, "broadcast"},
    {ir::Op::kStep, "step"},
    {ir::Op::kPowerOfTwo, "power_of_two"},
}};

inline runtime::Format FormatAfter(std::span<const Upgrade> upgrades) {
  return {runtime::Format::Content::kProgram, static_cast<uint32_t>(upgrades.size()) + 1};
}

}  // namespace saved

runtime::Encoder EncodeProgram(const Program& program);
// `subject` names the bytes in errors.
Program DecodeProgram(std::string_view bytes, std::string subject,
                      std::span<const Upgrade> upgrades = Upgrades());

}  // namespace tenfuse
