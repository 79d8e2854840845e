#include "codegen/cuda/spelling.h"

#include <array>
#include <cmath>
#include <map>

#include "support/check.h"
#include "support/text.h"

namespace tenfuse::codegen {
namespace {

using ir::Op;

Code Call(std::string_view function, std::span<const Code> operands) {
  return {fmt::format("{}({})", function,
                      Join(operands, ", ", [](const Code& code) { return code.text; }))};
}

Code Infix(std::string_view symbol, std::span<const Code> operands) {
  return {fmt::format("{} {} {}", operands[0].Tight(), symbol, operands[1].Tight()), true};
}

Code CastOf(DType to, DType from, const Code& x) {
  if (from == DType::kFloat16) return Call("from_f16", {&x, 1});
  if (to == DType::kFloat16) return Call("to_f16", {&x, 1});
  if (!IsFloat(from) || IsFloat(to)) return Call(CudaType(to), {&x, 1});
  const auto end = [&](long double side) {
    return Literal(to, ir::FromReal(to, side * HUGE_VALL));
  };
  return Call("to_integer", std::array{x, end(-1), end(1)});
}

Code FloatOperation(Op op, DType dtype, std::span<const Code> operands) {
  static const std::map<Op, std::string_view> symbols = {
      {Op::kAdd, "+"}, {Op::kSub, "-"}, {Op::kMul, "*"}, {Op::kDiv, "/"}};
  static const std::map<Op, std::string_view> functions = {
      {Op::kFma, "fma"},     {Op::kAbs, "fabs"},  {Op::kSqrt, "sqrt"},
      {Op::kFloor, "floor"}, {Op::kCeil, "ceil"}, {Op::kTrunc, "trunc"},
      {Op::kRound, "rint"},  {Op::kExp, "exp"},   {Op::kExpOfNonPositive, "exp"},
      {Op::kLog, "log"},     {Op::kTanh, "tanh"}, {Op::kErf, "erf"},
      {Op::kSin, "sin"},     {Op::kCos, "cos"},   {Op::kRem, "fmod"},
      {Op::kPow, "pow"}};
  const bool single = dtype == DType::kFloat32;
  if (op == Op::kNeg) return {"-" + operands[0].Tight(), true};
  if (op == Op::kMax || op == Op::kMin) {
    return Call(
        fmt::format("{}<{}>", op == Op::kMax ? "maximum" : "minimum", single ? "u32" : "u64"),
        operands);
  }
  if (symbols.contains(op)) return Infix(symbols.at(op), operands);
  return Call(fmt::format("{}{}", functions.at(op), single ? "f" : ""), operands);
}

Code IntegerOperation(Op op, DType dtype, std::span<const Code> operands) {
  static const std::map<Op, std::string_view> functions = {{Op::kNeg, "negate"},
                                                           {Op::kAbs, "absolute"},
                                                           {Op::kAdd, "add"},
                                                           {Op::kSub, "subtract"},
                                                           {Op::kMul, "multiply"},
                                                           {Op::kDiv, "divide"},
                                                           {Op::kRem, "rem"},
                                                           {Op::kMax, "larger"},
                                                           {Op::kMin, "smaller"},
                                                           {Op::kShiftLeft, "shift_left"},
                                                           {Op::kShiftRight, "shift_right"}};
  if (functions.contains(op)) return Call(functions.at(op), operands);
  if (dtype == Bool()) {
    return op == Op::kNot ? Code{"!" + operands[0].Tight()}
                          : Infix(op == Op::kAnd  ? "&&"
                                  : op == Op::kOr ? "||"
                                                  : "!=",
                                  operands);
  }
  const Code code = op == Op::kNot ? Code{"~" + operands[0].Tight()}
                                   : Infix(op == Op::kAnd  ? "&"
                                           : op == Op::kOr ? "|"
                                                           : "^",
                                           operands);
  return ByteSize(dtype) < 4 ? Call(CudaType(dtype), {&code, 1}) : code;
}

}  // namespace

std::string_view CudaType(DType dtype) {
  constexpr std::array<std::string_view, kDTypeCount> kTypes = {
      "bool", "i8",  "i16", "i32",  "i64",   "u8",    "u16",
      "u32",  "u64", "f16", "bf16", "float", "double"};
  return kTypes[static_cast<size_t>(dtype)];
}

Code Literal(DType dtype, ir::Bits bits) {
  if (dtype == Bool()) return {bits != 0 ? "true" : "false"};
  if (dtype == DType::kFloat32 || dtype == DType::kFloat64) {
    const bool single = dtype == DType::kFloat32;
    const auto value = static_cast<double>(ir::ToReal(dtype, bits));
    if (std::isinf(value))
      return {fmt::format("{}{}", value < 0 ? "-" : "", single ? "INF" : "double(INF)"), value < 0};
    if (value != 0 && !(single ? std::isnormal(static_cast<float>(value)) : std::isnormal(value))) {
      return {fmt::format("bits<{}>({:#x}{})", CudaType(dtype), static_cast<uint64_t>(bits),
                          single ? "u" : "ull")};
    }
    std::string text =
        single ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
    if (text.find_first_of(".e") == std::string::npos) text += ".0";
    return {single ? text + "f" : text, std::signbit(value)};
  }
  if (dtype == DType::kInt32 && bits > INT32_MIN) return {std::to_string(bits), bits < 0};
  if (IsHalf(dtype) || bits == INT64_MIN || (dtype == DType::kUInt64 && bits < 0)) {
    return {fmt::format("{}({:#x})", CudaType(dtype), static_cast<uint64_t>(bits))};
  }
  return {fmt::format("{}({})", CudaType(dtype), bits)};
}

Code Operation(Op op, DType dtype, DType from, std::span<const Code> operands) {
  switch (op) {
    case Op::kCast: return CastOf(dtype, from, operands[0]);
    case Op::kBitcast: return Call(fmt::format("bits<{}>", CudaType(dtype)), operands);
    case Op::kSelect:
      return {fmt::format("{} ? {} : {}", operands[0].Tight(), operands[1].Tight(),
                          operands[2].Tight()),
              true};
    case Op::kLarger: return Call("larger", operands);
    case Op::kSmaller: return Call("smaller", operands);
    case Op::kEqual: return Infix("==", operands);
    case Op::kLess: return Infix("<", operands);
    case Op::kLessEqual: return Infix("<=", operands);
    default:
      return IsFloat(dtype) ? FloatOperation(op, dtype, operands)
                            : IntegerOperation(op, dtype, operands);
  }
}

// No keyword, macro or helper is in lower case and ends in an underscore and a number.
std::string Identifier(std::string_view name, size_t number) {
  constexpr size_t kLongest = 24;
  std::string text;
  for (char c : name.substr(0, kLongest)) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
    if (c >= 'a' && c <= 'z') {
      text += c;
    } else if (!text.empty() && text.back() != '_') {
      text += '_';
    }
  }
  if (text.empty()) text = "data";
  return fmt::format("{}{}{}", text, text.back() == '_' ? "" : "_", number);
}

// A line break would end it. A backslash, or the trigraph for one, would continue it.
std::string Comment(std::string_view text) {
  constexpr size_t kLongest = 120;
  std::string plain(text.substr(0, kLongest));
  std::ranges::replace_if(
      plain, [](char c) { return c < ' ' || c > '~' || c == '\\' || c == '?'; }, '_');
  return "// " + plain + (text.size() > kLongest ? "..." : "");
}

}  // namespace tenfuse::codegen
