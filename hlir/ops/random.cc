// Each element is a hash of the seed and its own offset, so no schedule changes it.
#include <cmath>
#include <numbers>

#include "hlir/operator.h"

namespace tenfuse::hlir {
namespace {

constexpr DType kWord = DType::kUInt64;

Expr Word(ir::Context& context, uint64_t bits) {
  return FromBits(context, kWord, static_cast<ir::Bits>(bits));
}

// The output function of SplitMix64, by Steele, Lea and Flood, with Stafford's constants.
Expr Mix(Expr x) {
  x = (x ^ (x >> 30)) * Word(x.context(), 0xbf58476d1ce4e5b9);
  x = (x ^ (x >> 27)) * Word(x.context(), 0x94d049bb133111eb);
  return x ^ (x >> 31);
}

class Generator {
 public:
  explicit Generator(const OpContext& op) : op_(op), shape_(op.Get<Indices>("shape")) {
    const auto word = [&](Index index) { return Cast(Expr(op.context(), index), kWord); };
    Expr seed = word(op.Get<Index>("seed"));
    if (seed.IsConstant(0)) {
      const Indices halves = {op.NewSymbol(), op.NewSymbol()};
      op.Invoke(Routine::kDraw, {}, {}, {}).bindings = {{halves[0]}, {halves[1]}};
      seed = (word(halves[0]) << kDrawnBits) | word(halves[1]);
    }
    key_ = Mix(seed);
  }

  const Indices& shape() const { return shape_; }

  // 64 random bits: one of the `draws` that each element takes.
  Expr Bits(const Indices& i, int draw = 0, int draws = 1) const {
    const Expr counter = Cast(Expr(op_.context(), Linearize(i, shape_) * draws + draw + 1), kWord);
    return Mix(key_ + counter * Word(op_.context(), 0x9e3779b97f4a7c15));
  }

 private:
  const OpContext& op_;
  Indices shape_;
  Expr key_;
};

// In [0, 1), from the highest bits.
Expr Fraction(Expr bits, DType dtype) {
  if (dtype == DType::kFloat32) return Cast(Cast(bits >> 40, DType::kInt32), dtype) * 0x1p-24;
  return Bitcast((bits >> 12) | Word(bits.context(), 0x3ff0000000000000), dtype) - 1;
}

DType ResultType(const OpContext& op, Domain domain) {
  op.RequireDomain(op.Get<DType>("dtype"), domain);
  return op.Get<DType>("dtype");
}

// Box and Muller's transform.
Values Gaussian(const OpContext& op) {
  const DType dtype = ResultType(op, Domain::kFloat);
  const DType real = ir::ComputeType(dtype);
  const double deviation = op.Get<double>("std");
  op.Require(deviation >= 0, "std cannot be negative, got {}", deviation);
  const Generator random(op);
  return {op.Compute(random.shape(), [&](const Indices& i) {
    const int draws = real == DType::kFloat32 ? 1 : 2;
    const Expr first = random.Bits(i, 0, draws);
    const Expr second = draws == 1 ? first << 32 : random.Bits(i, 1, draws);
    const Expr radius = ir::Unary(Op::kSqrt, ir::Unary(Op::kLog, 1 - Fraction(first, real)) * -2);
    const Expr normal =
        radius * ir::Unary(Op::kCos, Fraction(second, real) * (2 * std::numbers::pi));
    return Cast(normal * deviation + op.Get<double>("mean"), dtype);
  })};
}

// The dtype's least number that is not below `bound`, or the one before that.
Expr Nearest(ir::Context& context, DType dtype, double bound, bool below) {
  ir::Bits bits = ir::FromReal(dtype, bound);
  const auto step = [&](int direction) {
    const long double value = ir::ToReal(dtype, bits);
    const auto zero = ir::FromReal(dtype, direction * 0.0);
    bits = value == 0 ? zero + 1 : bits + (value > 0 ? direction : -direction);
  };
  if (ir::ToReal(dtype, bits) < bound) step(1);
  if (below) step(-1);
  return Widen(FromBits(context, dtype, bits));
}

Values Uniform(const OpContext& op) {
  const DType dtype = ResultType(op, Domain::kFloat);
  const double min = op.Get<double>("min");
  const double max = op.Get<double>("max");
  op.Require(min < max && std::isfinite(min) && std::isfinite(max),
             "needs finite bounds with min < max, got {} and {}", min, max);
  const Expr least = Nearest(op.context(), dtype, min, false);
  const Expr most = Nearest(op.context(), dtype, max, true);
  op.Require((least <= most).IsConstant(1), "{} has no number in [{}, {})", dtype, min, max);
  const Generator random(op);
  const Index count = op.Get<Index>("diag_num");
  const Index stride = op.Get<Index>("diag_step") + 1;
  const Index size = ir::Product(random.shape());
  op.Require(count.constant() >= 0 && stride.constant() >= 1,
             "diag_num and diag_step cannot be negative");
  if (count != 0)
    op.RequireAtMost((count - 1) * stride + 1, size, "diagonal position {} is outside {} elements",
                     (count - 1) * stride, size);
  return {op.Compute(random.shape(), [&](const Indices& i) {
    const Expr u = Fraction(random.Bits(i), ir::ComputeType(dtype));
    const Expr value = Smaller(Larger(u * max + (1 - u) * min, least), most);
    const Index offset = Linearize(i, random.shape());
    const Expr diagonal =
        IsLess(op.context(), offset, count * stride) & IsLess(op.context(), offset % stride, 1);
    return Cast(Select(diagonal, Like(u, op.Get<double>("diag_val")), value), dtype);
  })};
}

Values RandInt(const OpContext& op) {
  const DType dtype = ResultType(op, Domain::kInteger);
  const int64_t min = op.Integer("min");
  const int64_t max = op.Integer("max");
  op.Require(min < max, "needs max > min, got min {} and max {}", min, max);
  for (const int64_t end : {min, max - 1}) op.Number(Index(end), dtype);
  const uint64_t range = static_cast<uint64_t>(max) - static_cast<uint64_t>(min);
  const Generator random(op);
  return {op.Compute(random.shape(), [&](const Indices& i) {
    // The high word of bits * range, from halves. A range near 2^64 needs 64 more bits to be even.
    const auto halves = [](Expr x) { return std::pair(x >> 32, x & 0xffffffff); };
    const auto high_word = [&](Expr bits) {
      const auto [a, b] = halves(bits);
      const auto [c, d] = halves(Word(op.context(), range));
      const Expr middle = a * d + (b * d >> 32);
      return range >> 32 == 0 ? middle >> 32
                              : a * c + (middle >> 32) + ((b * c + (middle & 0xffffffff)) >> 32);
    };
    const int draws = range >> 32 == 0 ? 1 : 2;
    const Expr bits = random.Bits(i, 0, draws);
    Expr offset = high_word(bits);
    if (draws == 2) {
      const Expr extra = high_word(random.Bits(i, 1, draws));
      offset = offset + Cast(bits * Word(op.context(), range) + extra < extra, kWord);
    }
    return Cast(offset + Word(op.context(), min), dtype);
  })};
}

}  // namespace

void AddRandomOperators(Registry& registry) {
  registry["gaussian_random"] = Gaussian;
  registry["uniform_random"] = Uniform;
  registry["randint"] = RandInt;
}

}  // namespace tenfuse::hlir
