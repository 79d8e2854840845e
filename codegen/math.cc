#include "codegen/math.h"

#include <cmath>
#include <numbers>

#include "codegen/polynomials.h"

namespace tenfuse::codegen {
namespace {

using ir::Expr;
using ir::Op;
using Coefficients = std::span<const double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Format {
  DType bits;
  int fraction_bits;
  int bias;
  // The leading part has so few bits that its product with an exponent is exact.
  double ln2_high;
  double ln2_low;
  Coefficients exp, expm1, log, sin, cos;

  // Adding this rounds to a whole number, which lands in the low bits.
  double Shifter() const { return std::ldexp(1.5, fraction_bits); }
};

bool IsSingle(Expr x) { return x.dtype() == DType::kFloat32; }

const Format& FormatOf(Expr x) {
  constexpr auto kRest = [](double high) {
    return double(std::numbers::ln2_v<long double> - high);
  };
  static constexpr Format kSingle{DType::kInt32, 23,       127,    0x1.62e4p-1, kRest(0x1.62e4p-1),
                                  kExp32,        kExpm132, kLog32, kSin32,      kCos32};
  static constexpr Format kDouble{
      DType::kInt64, 52,       1023,   0x1.62e42fefp-1, kRest(0x1.62e42fefp-1),
      kExp64,        kExpm164, kLog64, kSin64,          kCos64};
  return IsSingle(x) ? kSingle : kDouble;
}

Expr MulAdd(Expr a, double b, Expr c) { return Fma(a, Like(a, b), c); }

Expr Polynomial(Expr x, Coefficients coefficients, double scale = 1) {
  Expr sum = Like(x, coefficients.back() * scale);
  for (size_t i = coefficients.size() - 1; i-- > 0;)
    sum = Fma(sum, x, Like(x, coefficients[i] * scale));
  return sum;
}

// x = k*ln(2) + r, with |r| <= ln(2)/2.
struct Reduced {
  Reduced(Expr x, int offset) : format(FormatOf(x)) {
    const double shifter = format.Shifter() + format.bias + offset;
    shifted = MulAdd(x, std::numbers::log2e, Like(x, shifter));
    k = shifted - shifter;
    r = MulAdd(k, -format.ln2_low, MulAdd(k, -format.ln2_high, x));
  }
  // 2^(k + offset), or 0 where that exponent is the least that has a bit pattern.
  Expr Scale() const {
    return Bitcast(Bitcast(shifted, format.bits) << format.fraction_bits, r.dtype());
  }

  const Format& format;
  Expr shifted;
  Expr k;
  Expr r;
};

// The polynomial is scaled down and the power of two up, so that only the last product can be
// subnormal, and is rounded once.
Expr ExpOfNonPositive(Expr x) {
  constexpr int kOffset = 64;
  const Format& format = FormatOf(x);
  const Reduced reduced(Larger(-(format.bias + kOffset) * std::numbers::ln2, x), kOffset);
  const double scale = std::ldexp(1, -kOffset);
  return Fma(Polynomial(reduced.r, format.exp, scale), reduced.r, Like(x, scale)) * reduced.Scale();
}

// 2^k comes as two factors, so that overflow and underflow happen in the multiplication.
Expr Exp(Expr x) {
  const Format& format = FormatOf(x);
  const double limit = format.bias;
  const Reduced reduced(Smaller(limit, Larger(-limit, x)), format.bias);
  const Expr both = Bitcast(reduced.shifted, format.bits);
  const Expr half = Bitcast(Bitcast(both, UInt(8 * ByteSize(format.bits))) >> 1, format.bits);
  const auto power = [&](Expr exponent) {
    return Bitcast(exponent << format.fraction_bits, x.dtype());
  };
  return Fma(Polynomial(reduced.r, format.exp), reduced.r, Like(x, 1)) * power(half) *
         power(both - half);
}

// For arguments whose exponential is a normal number. Its callers damp the error of a large k, so
// one part of ln(2) is enough.
Expr Expm1(Expr x) {
  const Reduced reduced(x, 0);
  const Expr r = MulAdd(reduced.k, -std::numbers::ln2, x);
  const Expr near_zero = Fma(Polynomial(r, reduced.format.expm1), r * r, r);
  return Fma(reduced.Scale(), near_zero, reduced.Scale() - 1);
}

Expr Tanh(Expr x) {
  const Expr a = Smaller(IsSingle(x) ? 10 : 20, Abs(x));
  const Expr w = Expm1(a + a);
  return CopySign(w / (w + 2), x);
}

Expr Erf(Expr x) {
  if (IsSingle(x)) {
    const Expr a = Smaller(4, Abs(x));
    return CopySign(Abs(Expm1(a * Polynomial(a, kErf32))), x);
  }
  const Expr a = Smaller(6, Abs(x));
  const Expr near_zero = Fma(a, Polynomial(a * a, kErfNearZero64), a);
  const Expr tail = ExpOfNonPositive(-(a * a)) * Polynomial(1 / (a + 2) - 0.25, kErfTail64);
  return CopySign(Select(a < 1, near_zero, 1 - tail), x);
}

// x = 2^e * (1 + f), with 1 + f within a factor sqrt(2) of 1.
Expr Log(Expr x) {
  const Format& format = FormatOf(x);
  const DType real = x.dtype();
  const DType bits = UInt(8 * ByteSize(real));
  const Expr subnormal = x < std::ldexp(1, 1 - format.bias);
  const Expr normal = Select(subnormal, x * 0x1p64, x);
  const Expr root = Bitcast(Like(x, std::numbers::sqrt2 / 2), bits);
  const Expr moved = Bitcast(normal, bits) + (Bitcast(Like(x, 1), bits) - root);
  const Expr f = Bitcast((moved & (std::ldexp(1, format.fraction_bits) - 1)) + root, real) - 1;
  const Expr field =
      Bitcast((moved >> format.fraction_bits) | Bitcast(Like(x, format.Shifter()), bits), real);
  const double zero = format.Shifter() + format.bias;
  const Expr e = field - Select(subnormal, Like(x, zero + 64), Like(x, zero));
  const Expr s = f / (f + 2);
  const Expr z = s * s;
  // 2*s = f - s*f, which leaves the exact f as the leading term.
  const Expr log1p = Fma(s, Fma(z, Polynomial(z, format.log), -f), f);
  const Expr result = MulAdd(e, format.ln2_high, MulAdd(e, format.ln2_low, log1p));
  const Expr special = Select(Equal(x, 0), Like(x, -HUGE_VALL), Select(x < 0, Like(x, NAN), x));
  return Select((0 < x) & (x < kInfinity), result, special);
}

// x = k*pi/2 + r, taken in float64, with pi/2 in parts whose products with k are exact.
Expr SinOrCos(Expr e) {
  constexpr double kLargest = 0x1p19;
  constexpr std::array kHalfPi = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69,
                                  0x1.b839a252049c1p-104};
  const Expr x = e.operand(0);
  const Format& format = FormatOf(x);
  const Expr shifted = MulAdd(Abs(x), 2 * std::numbers::inv_pi, Like(x, format.Shifter()));
  const Expr k = Cast(shifted - format.Shifter(), DType::kFloat64);
  Expr wide = Cast(Abs(x), DType::kFloat64);
  if (IsSingle(x)) {
    wide = MulAdd(k, -(kHalfPi[1] + kHalfPi[2]), MulAdd(k, -kHalfPi[0], wide));
  } else {
    for (const double part : kHalfPi) wide = MulAdd(k, -part, wide);
  }
  const Expr r = Cast(wide, x.dtype());
  const Expr z = r * r;
  const Expr sine = Fma(r * z, Polynomial(z, format.sin), r);
  const Expr cosine = Fma(z, Polynomial(z, format.cos), Like(x, 1));

  const Expr quadrant = Bitcast(shifted, format.bits) + (e.Is(Op::kCos) ? 1 : 0);
  const Expr sign_bit = Bitcast(Like(x, -0.0), format.bits);
  Expr flip = quadrant << (8 * ByteSize(x.dtype()) - 2);
  if (e.Is(Op::kSin)) flip = flip ^ Bitcast(x, format.bits);
  const Expr magnitude = Select(Equal(quadrant & 1, 0), sine, cosine);
  const Expr result = Bitcast(Bitcast(magnitude, format.bits) ^ (flip & sign_bit), x.dtype());
  return Select((IsSingle(x) ? kLargest / 8 : kLargest) < Abs(x), e, result);
}

// float64 has bits enough that exp(y*log(x)) loses none of float32's.
Expr SinglePow(Expr x, Expr y) {
  const Expr logarithm = Log(Cast(Abs(x), DType::kFloat64));
  const Expr magnitude = Cast(Exp(logarithm * Cast(y, DType::kFloat64)), x.dtype());
  const auto is_whole = [](Expr v) { return Equal(Unary(Op::kTrunc, v), v); };
  const Expr one = Like(x, 1);
  Expr result = Select(Equal(Abs(x), 1) & Equal(Abs(y), kInfinity), one, magnitude);
  result = Select(is_whole(y) & ~is_whole(y * 0.5), CopySign(Abs(result), x), result);
  result = Select((x < 0) & (-kInfinity < x) & ~is_whole(y), Like(x, NAN), result);
  return Select(Equal(x, 1) | Equal(y, 0), one, result);
}

// In float64 a small quotient of float32s truncates rightly, and its product is exact.
Expr Remainder(Expr e) {
  const Expr x = Cast(e.operand(0), DType::kFloat64);
  const Expr y = Cast(e.operand(1), DType::kFloat64);
  const Expr quotient = Unary(Op::kTrunc, x / y);
  const Expr usual = CopySign(Abs(Cast(x - quotient * y, e.dtype())), e.operand(0));
  return Select(~((Abs(quotient) < 0x1p26) & (Abs(y) < kInfinity)), e, usual);
}

}  // namespace

Expr ExpandMath(Expr e) {
  switch (e.op()) {
    case Op::kExp: return Exp(e.operand(0));
    case Op::kExpOfNonPositive: return ExpOfNonPositive(e.operand(0));
    case Op::kRem: return IsSingle(e) ? Remainder(e) : Expr();
    case Op::kLog: return Log(e.operand(0));
    case Op::kTanh: return Tanh(e.operand(0));
    case Op::kErf: return Erf(e.operand(0));
    case Op::kSin:
    case Op::kCos: return SinOrCos(e);
    case Op::kPow: return IsSingle(e) ? SinglePow(e.operand(0), e.operand(1)) : Expr();
    default: return {};
  }
}

}  // namespace tenfuse::codegen
