#include "codegen/math.h"

namespace tenfuse::codegen {
namespace {

using ir::Expr;
using ir::Op;

constexpr DType kWord = DType::kInt32;

Expr WordOf(Expr half) { return Cast(Bitcast(half, DType::kUInt16), kWord); }
Expr HalfOf(Expr word, DType dtype) { return Bitcast(Cast(word, DType::kUInt16), dtype); }

// The nearest bfloat16, ties to even, in the upper half of a word.
Expr RoundToBFloat16(Expr x) {
  const Expr bits = Bitcast(x, DType::kUInt32);
  return Select(IsNan(x), Like(bits, 0x7fc00000), bits + 0x7fff + ((bits >> 16) & 1));
}

Expr FromFloat16(Expr half) {
  const Expr magnitude = (WordOf(half) & 0x7fff) << 13;
  const Expr finite = Bitcast(Bitcast(magnitude, DType::kFloat32) * 0x1p112, kWord);
  const Expr bits = Select(magnitude < (0x7c00 << 13), finite, magnitude | 0x7f800000);
  return Bitcast(bits | ((WordOf(half) & 0x8000) << 16), DType::kFloat32);
}

Expr ToFloat16(Expr x) {
  const Expr bits = Bitcast(Abs(x), kWord);
  const Expr normal = (bits + (0xfff - (112 << 23)) + ((bits >> 13) & 1)) >> 13;
  // Beside 0.5 the last bit of a float32 is worth a subnormal float16's, so the addition rounds.
  const Expr subnormal = Bitcast(Abs(x) + 0.5, kWord) - 0x3f000000;
  Expr magnitude =
      Select(Abs(x) < 0x1p-14, subnormal, Binary(Op::kMin, normal, Like(normal, 0x7c00)));
  magnitude = Select(IsNan(x), Like(bits, 0x7e00), magnitude);
  return HalfOf(magnitude | ((Bitcast(x, kWord) >> 16) & 0x8000), DType::kFloat16);
}

// A float32 that rounds to 16 bits as x itself would. If bits are lost the last one is set
// ("rounding to odd"), so that no false tie appears.
Expr SingleForRounding(Expr x) {
  if (ByteSize(x.dtype()) <= 2 || x.dtype() == DType::kFloat32) return Cast(x, DType::kFloat32);
  if (IsInteger(x.dtype()) && ByteSize(x.dtype()) == 8) {
    const Expr odd = Select(Equal(x & 0x7ff, 0), x, (x >> 11 << 11) | 0x800);
    x = Select(Abs(Cast(x, DType::kFloat64)) < 0x1p53, x, odd);
  }
  const Expr exact = Cast(x, DType::kFloat64);
  const Expr nearest = Cast(exact, DType::kFloat32);
  const Expr back = Cast(nearest, DType::kFloat64);
  const Expr truncated = Bitcast(nearest, kWord) - Cast(Abs(exact) < Abs(back), kWord);
  return Bitcast(truncated | Cast(~Equal(back, exact), kWord), DType::kFloat32);
}

}  // namespace

Expr ExpandCast(Expr e, bool has_f16c) {
  const Expr x = e.operand(0);
  if (x.dtype() == BFloat16()) return Bitcast(WordOf(x) << 16, DType::kFloat32);
  if (x.dtype() == DType::kFloat16) return has_f16c ? Expr() : FromFloat16(x);
  if (e.dtype() == BFloat16())
    return HalfOf(RoundToBFloat16(SingleForRounding(x)) >> 16, BFloat16());
  if (e.dtype() == DType::kFloat16) {
    return has_f16c ? Cast(SingleForRounding(x), DType::kFloat16) : ToFloat16(SingleForRounding(x));
  }
  // Only AVX-512 converts vectors of int64. An index is small enough to add into a float64's bits.
  constexpr int64_t kSmall = int64_t{1} << 51;
  if (IsFloat(e.dtype()) && IsAlgebra(x.op()) && x->range.min > -kSmall && x->range.max < kSmall) {
    const Expr shifter = Constant(e.context(), DType::kFloat64, 0x1.8p52);
    return Cast(Bitcast(x + Bitcast(shifter, DType::kInt64), DType::kFloat64) - shifter, e.dtype());
  }
  return {};
}

}  // namespace tenfuse::codegen
