// The functions of C's math library that are not primitives, as formulas that inline on any target.
#include <cmath>
#include <numbers>

#include "hlir/ops/formulas.h"

namespace tenfuse::hlir {
namespace {

using ir::Unary;
namespace numbers = std::numbers;

bool IsSingle(Expr x) { return x.dtype() == DType::kFloat32; }
int FractionBits(Expr x) { return IsSingle(x) ? 23 : 52; }
int Bias(Expr x) { return IsSingle(x) ? 127 : 1023; }
DType BitsOf(Expr x) { return Int(8 * ByteSize(x.dtype())); }
Expr Sqrt(Expr x) { return Unary(Op::kSqrt, x); }

// A constant in two parts. The first has so few bits that its product with an exponent is exact.
std::pair<Expr, Expr> Parts(Expr like, long double value) {
  const long double high = std::round(value * 0x1p14L) / 0x1p14L;
  return {Like(like, high), Like(like, value - high)};
}

// Adding it rounds to a whole number, which lands in the low bits.
double Shifter(Expr x) { return std::ldexp(1.5, FractionBits(x)); }
Expr PowerOfTwo(Expr whole) {
  return Bitcast(Bitcast(whole + (Shifter(whole) + Bias(whole)), BitsOf(whole))
                     << FractionBits(whole),
                 whole.dtype());
}

// x = fraction * 2^exponent, with the fraction in [0.75, 1.5). What is not positive and finite
// stays whole in the fraction.
struct Split {
  explicit Split(Expr x) {
    const Expr subnormal = x < std::ldexp(1, 1 - Bias(x));
    const Expr bits = Bitcast(Select(subnormal, x * 0x1p54, x), BitsOf(x));
    const Expr count = (bits - Bitcast(Like(x, 0.75), BitsOf(x))) >> FractionBits(x);
    const Expr usual = (0 < x) & IsFinite(x);
    const Expr whole =
        Bitcast(count + Bitcast(Like(x, Shifter(x)), BitsOf(x)), x.dtype()) - Shifter(x);
    fraction = Select(usual, Bitcast(bits - (count << FractionBits(x)), x.dtype()), x);
    exponent = Select(usual, Select(subnormal, whole - 54, whole), Like(x, 0));
  }
  Expr fraction;
  Expr exponent;
};

// With the exponent kept apart, whole powers of the base come out whole.
Expr Logarithm(Expr x, long double of_two, long double of_e) {
  const Split split(x);
  const auto [high, low] = Parts(x, of_two);
  return Fma(split.exponent, high,
             Fma(Unary(Op::kLog, split.fraction), Like(x, of_e), split.exponent * low));
}

// One step of Newton's method, from the root of a number in [0.375, 3).
Expr Cbrt(Expr x) {
  const Split split(Abs(x));
  const Expr third = Unary(Op::kRound, split.exponent * (1.0 / 3));
  const Expr rest = split.fraction * PowerOfTwo(split.exponent - third * 3);
  const Expr guess = Unary(Op::kExp, Unary(Op::kLog, rest) * (1.0 / 3));
  const Expr root = Fma(rest / (guess * guess) - guess, Like(x, 1.0L / 3), guess);
  return Select(IsFinite(x) & ~Equal(x, 0), CopySign(root * PowerOfTwo(third), x), x);
}

// (exp(x) - 1) / 2, which is finite as far as sinh and cosh are.
Expr HalfExpm1(Expr x) {
  x = Smaller((Bias(x) + 2.25) * numbers::ln2, Larger(-50, x));
  const Expr k = Unary(Op::kRound, x * numbers::log2e);
  const long double ln2 = numbers::ln2_v<long double>;
  const long double high = IsSingle(x) ? 0x1.62e4p-1L : 0x1.62e42fefp-1L;
  const Expr r = Fma(k, Like(x, high - ln2), Fma(k, Like(x, -high), x));
  const int degree = IsSingle(x) ? 8 : 14;
  Expr series = Like(x, 1 / std::tgamma(degree + 1.0L));
  for (int power = degree - 1; power >= 2; --power)
    series = Fma(series, r, Like(x, 1 / std::tgamma(power + 1.0L)));
  const Expr quarter = PowerOfTwo(k - 2);
  return Fma(quarter, Fma(series, r * r, r), quarter - 0.25) * 2;
}

// Where the function is x itself to every bit, which halving a subnormal would lose.
Expr UnlessTiny(Expr x, Expr value) { return Select(Abs(x) < 0x1p-60, x, value); }

Expr Sinh(Expr x) {
  const Expr half = HalfExpm1(Abs(x));
  const Expr capped = Smaller(0x1p60, half);
  return UnlessTiny(x, CopySign(half + capped / (capped * 2 + 1), x));
}

Expr Cosh(Expr x) {
  const Expr half = HalfExpm1(Abs(x)) + 0.5;
  return half + 0.25 / half;
}

// log(1 + small), or log(2 * x) once x's square might overflow.
Expr InverseHyperbolic(Expr x, Expr small) {
  const Expr huge = 0x1p28 < x;
  return Log1p(Select(huge, x - 1, small)) + Select(huge, Like(x, numbers::ln2), Like(x, 0));
}

Expr Asinh(Expr x) {
  const Expr a = Abs(x);
  return CopySign(Abs(InverseHyperbolic(a, a + a * a / (1 + Sqrt(Fma(a, a, Like(a, 1)))))), x);
}

Expr Acosh(Expr x) {
  const Expr t = x - 1;
  return Select(x < 1, Like(x, NAN), InverseHyperbolic(x, t + Sqrt(Fma(t, t, t + t))));
}

Expr Atanh(Expr x) {
  const Expr a = Abs(x);
  return CopySign(Abs(Log1p((a + a) / (1 - a)) * 0.5), x);
}

// Of the point (run, rise) in the upper half plane. The angle is a multiple of pi/4, plus or minus
// the arctangent of at most 1/2, where Taylor's series is short.
Expr Angle(Expr rise, Expr run, Expr leftward) {
  const Expr steep = run < rise;
  const Expr low = Select(steep, run, rise);
  const Expr high = Select(steep, rise, run);
  const Expr diagonal = high * 0.5 < low;
  const Expr t = Select(diagonal, low - high, low) / Select(diagonal, low + high, high);
  const int terms = IsSingle(t) ? 10 : 24;
  Expr series = Like(t, 1.0L / (2 * terms + 1));
  for (int k = terms - 1; k >= 1; --k) series = Fma(series, -(t * t), Like(t, 1.0L / (2 * k + 1)));
  const Expr small = Fma(series * t, -(t * t), t);
  Expr eighths = Select(diagonal, Like(t, 1), Select(steep, Like(t, 2), Like(t, 0)));
  eighths = Select(leftward, 4 - eighths, eighths);
  const auto [most, rest] = Parts(t, numbers::pi_v<long double> / 4);
  return Fma(eighths, most, Fma(eighths, rest, Select(steep ^ leftward, -small, small)));
}

Expr Atan2(Expr y, Expr x) {
  // Two infinities lie on the diagonal and two zeros on the axis. A huge sum must not overflow.
  const Expr both_infinite = IsInf(x) & IsInf(y);
  const Expr scale = Select(0x1p120 < Larger(Abs(x), Abs(y)), Like(x, 0.5), Like(x, 1));
  const Expr rise = Select(both_infinite, Like(x, 1), Abs(y) * scale);
  const Expr run = Select(both_infinite | (Equal(x, 0) & Equal(y, 0)), Like(x, 1), Abs(x) * scale);
  return CopySign(Abs(Angle(rise, run, Bitcast(x, BitsOf(x)) < 0)), y);
}

Expr Rightward(Expr rise, Expr run) {
  return CopySign(Abs(Angle(Abs(rise), run, ~True(run.context()))), rise);
}
Expr OtherLeg(Expr x) { return Sqrt((1 - x) * (1 + x)); }

}  // namespace

void AddElementaryOperators(Registry& registry) {
  using enum Domain;
  constexpr long double kLog2E = numbers::log2e_v<long double>;
  constexpr long double kLog10E = numbers::log10e_v<long double>;
  registry["cbrt"] = OfOne(kFloat, Cbrt);
  registry["expm1"] = OfOne(kFloat, [](Expr x) { return UnlessTiny(x, HalfExpm1(x) * 2); });
  registry["log1p"] = OfOne(kFloat, ir::Log1p);
  registry["log2"] = OfOne(kFloat, [](Expr x) { return Logarithm(x, 1, kLog2E); });
  registry["log10"] = OfOne(kFloat, [](Expr x) { return Logarithm(x, kLog10E / kLog2E, kLog10E); });
  registry["tan"] = OfOne(kFloat, [](Expr x) { return Unary(Op::kSin, x) / Unary(Op::kCos, x); });
  registry["asin"] = OfOne(kFloat, [](Expr x) { return Rightward(x, OtherLeg(x)); });
  registry["acos"] = OfOne(kFloat, [](Expr x) { return Angle(OtherLeg(x), Abs(x), x < 0); });
  registry["atan"] = OfOne(kFloat, [](Expr x) { return Rightward(x, Like(x, 1)); });
  registry["atan2"] = OfTwo(kFloat, Atan2);
  registry["sinh"] = OfOne(kFloat, Sinh);
  registry["cosh"] = OfOne(kFloat, Cosh);
  registry["asinh"] = OfOne(kFloat, Asinh);
  registry["acosh"] = OfOne(kFloat, Acosh);
  registry["atanh"] = OfOne(kFloat, Atanh);
}

}  // namespace tenfuse::hlir
