#include "ir/scalar.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "support/check.h"

namespace tenfuse::ir {
namespace {

constexpr long double kInfinity = std::numeric_limits<long double>::infinity();

struct HalfFormat {
  explicit HalfFormat(DType dtype)
      : fraction_bits(dtype == BFloat16() ? 7 : 10), bias(dtype == BFloat16() ? 127 : 15) {}
  int fraction_bits;
  int bias;
  Bits Infinity() const { return Bits{2 * bias + 1} << fraction_bits; }
};

Bits HalfFromReal(HalfFormat format, long double value) {
  const Bits sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | format.Infinity() | (1 << (format.fraction_bits - 1));
  if (std::isinf(value)) return sign | format.Infinity();
  const int exponent = std::max(std::ilogb(value), 1 - format.bias);
  const auto significand =
      std::llrint(std::ldexp(std::fabs(value), format.fraction_bits - exponent));
  // The significand's leading bit carries into the exponent, also where rounding overflows.
  const Bits bits = (Bits{exponent + format.bias - 1} << format.fraction_bits) + significand;
  return sign | std::min(bits, format.Infinity());
}

long double HalfToReal(HalfFormat format, Bits bits) {
  const Bits magnitude = bits & 0x7fff;
  const int field = std::max(static_cast<int>(magnitude >> format.fraction_bits), 1);
  const Bits significand = magnitude - (Bits{field - 1} << format.fraction_bits);
  long double value = std::ldexp(significand, field - format.bias - format.fraction_bits);
  if (magnitude >= format.Infinity()) value = magnitude == format.Infinity() ? kInfinity : NAN;
  return (bits & 0x8000) != 0 ? -value : value;
}

template <typename T>
T Extreme(Op op, T a, T b) {
  if (std::isnan(a) || std::isnan(b)) return a + b;
  const bool less = a < b || (a == b && std::signbit(a));
  return less == (op == Op::kMin) ? a : b;
}

// Library functions are taken in double, so that float32 results are correctly rounded.
template <typename T>
double EvaluateReal(Op op, T a, T b, T c) {
  const double wide = a;
  switch (op) {
    case Op::kFma: return std::fma(a, b, c);
    case Op::kNeg: return -a;
    case Op::kAbs: return std::fabs(a);
    case Op::kSqrt: return std::sqrt(a);
    case Op::kFloor: return std::floor(a);
    case Op::kCeil: return std::ceil(a);
    case Op::kTrunc: return std::trunc(a);
    case Op::kRound: return std::nearbyint(a);
    case Op::kExp:
    case Op::kExpOfNonPositive: return std::exp(wide);
    case Op::kLog: return std::log(wide);
    case Op::kTanh: return std::tanh(wide);
    case Op::kErf: return std::erf(wide);
    case Op::kSin: return std::sin(wide);
    case Op::kCos: return std::cos(wide);
    case Op::kAdd: return a + b;
    case Op::kSub: return a - b;
    case Op::kMul: return a * b;
    case Op::kDiv: return a / b;
    case Op::kRem: return std::fmod(a, b);
    case Op::kPow: return std::pow(wide, double{b});
    case Op::kMax:
    case Op::kMin: return Extreme(op, a, b);
    case Op::kLarger: return a > b ? a : b;
    case Op::kSmaller: return a < b ? a : b;
    case Op::kEqual: return a == b;
    case Op::kLess: return a < b;
    case Op::kLessEqual: return a <= b;
    default: Ensure(false, "the operation is defined for floats"); return 0;
  }
}

uint64_t EvaluateInteger(Op op, DType dtype, Bits signed_a, Bits signed_b) {
  const bool is_signed = IsSignedInteger(dtype);
  const auto a = static_cast<uint64_t>(signed_a);
  const auto b = static_cast<uint64_t>(signed_b);
  const bool less = is_signed ? signed_a < signed_b : a < b;
  const bool negative = is_signed && signed_a < 0;
  const bool shifted_out = b >= uint64_t{8} * ByteSize(dtype);
  const bool by_minus_one = is_signed && signed_b == -1;
  switch (op) {
    case Op::kNeg: return -a;
    case Op::kAbs: return negative ? -a : a;
    case Op::kNot: return ~a;
    case Op::kAdd: return a + b;
    case Op::kSub: return a - b;
    case Op::kMul: return a * b;
    case Op::kDiv:
      if (b == 0 || by_minus_one) return b == 0 ? a : -a;
      return is_signed ? signed_a / signed_b : a / b;
    case Op::kRem:
      if (b == 0 || by_minus_one) return 0;
      return is_signed ? signed_a % signed_b : a % b;
    case Op::kMax: return less ? b : a;
    case Op::kMin: return less ? a : b;
    case Op::kAnd: return a & b;
    case Op::kOr: return a | b;
    case Op::kXor: return a ^ b;
    case Op::kShiftLeft: return shifted_out ? 0 : a << b;
    case Op::kShiftRight:
      if (is_signed) return signed_a >> (shifted_out ? 63 : b);
      return shifted_out ? 0 : a >> b;
    case Op::kEqual: return a == b;
    case Op::kLess: return less;
    case Op::kLessEqual: return less || a == b;
    default: Ensure(false, "the operation is defined for integers"); return 0;
  }
}

}  // namespace

Bits Wrap(DType dtype, uint64_t value) {
  const int unused = dtype == Bool() ? 63 : 64 - 8 * ByteSize(dtype);
  if (IsSignedInteger(dtype)) return static_cast<Bits>(value << unused) >> unused;
  return static_cast<Bits>(value << unused >> unused);
}

Bits FromReal(DType dtype, long double value) {
  if (dtype == DType::kFloat64) return std::bit_cast<Bits>(static_cast<double>(value));
  if (dtype == DType::kFloat32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (IsHalf(dtype)) return HalfFromReal(HalfFormat(dtype), value);
  if (dtype == Bool()) return value != 0;
  if (std::isnan(value)) return 0;
  const bool is_signed = IsSignedInteger(dtype);
  const long double end = std::ldexp(1.0L, 8 * ByteSize(dtype) - (is_signed ? 1 : 0));
  value = std::clamp(value, is_signed ? -end : 0, end - 1);
  return is_signed ? static_cast<Bits>(value) : static_cast<Bits>(static_cast<uint64_t>(value));
}

long double ToReal(DType dtype, Bits bits) {
  if (dtype == DType::kFloat64) return std::bit_cast<double>(bits);
  if (dtype == DType::kFloat32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (IsHalf(dtype)) return HalfToReal(HalfFormat(dtype), bits);
  return dtype == DType::kUInt64 ? static_cast<long double>(static_cast<uint64_t>(bits))
                                 : static_cast<long double>(bits);
}

Bits ReadScalar(DType dtype, const void* data, int64_t offset) {
  const int size = ByteSize(dtype);
  uint64_t raw = 0;
  std::memcpy(&raw, static_cast<const char*>(data) + offset * size, size);
  return dtype == Bool() ? raw != 0 : Wrap(dtype, raw);
}

void WriteScalar(DType dtype, void* data, int64_t offset, Bits bits) {
  const int size = ByteSize(dtype);
  std::memcpy(static_cast<char*>(data) + offset * size, &bits, size);
}

Bits Evaluate(Op op, DType dtype, DType from, std::span<const Bits> operands) {
  const Bits a = operands[0];
  const Bits b = operands.size() > 1 ? operands[1] : 0;
  const Bits c = operands.size() > 2 ? operands[2] : 0;
  if (op == Op::kSelect) return a != 0 ? b : c;
  if (op == Op::kBitcast) return Wrap(dtype, a);
  if (op == Op::kCast) {
    return IsInteger(dtype) && !IsFloat(from) ? Wrap(dtype, a) : FromReal(dtype, ToReal(from, a));
  }
  if (!IsFloat(from)) return Wrap(dtype, EvaluateInteger(op, from, a, b));
  const auto wide = [](Bits bits) { return std::bit_cast<double>(bits); };
  if (from == DType::kFloat64) return FromReal(dtype, EvaluateReal(op, wide(a), wide(b), wide(c)));
  const auto narrow = [](Bits bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); };
  return FromReal(dtype, EvaluateReal(op, narrow(a), narrow(b), narrow(c)));
}

Bits IdentityOf(Op combine, DType dtype) {
  switch (combine) {
    case Op::kMul: return FromReal(dtype, 1);
    case Op::kMax:
    case Op::kLogAddExp:
    case Op::kLarger: return FromReal(dtype, -kInfinity);
    case Op::kMin: return FromReal(dtype, kInfinity);
    default: return 0;
  }
}

}  // namespace tenfuse::ir
