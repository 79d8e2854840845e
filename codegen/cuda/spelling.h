#pragma once

#include <string>

#include "ir/expr.h"

// How types, numbers and single operations are written in CUDA C++.
namespace tenfuse::codegen {

// An expression whose C++ type is exactly that of its node.
struct Code {
  std::string text;
  bool loose = false;  // It needs parentheses as an operand.

  std::string Tight() const { return loose ? "(" + text + ")" : text; }
};

std::string_view CudaType(DType dtype);
// In memory a bool is any byte.
inline std::string_view StoredType(DType dtype) {
  return CudaType(dtype == Bool() ? DType::kUInt8 : dtype);
}

Code Literal(DType dtype, ir::Bits bits);

// For the operations from kCast on. `from` is the dtype of the first operand.
Code Operation(ir::Op op, DType dtype, DType from, std::span<const Code> operands);

// Users' text can reach the source only through these. `number` makes the name unique.
std::string Identifier(std::string_view name, size_t number);
std::string Comment(std::string_view text);

}  // namespace tenfuse::codegen
