#include <gtest/gtest.h>

#include <array>
#include <random>

#include "ir/print.h"
#include "ir/prover.h"
#include "support/arithmetic.h"

namespace tenfuse::ir {
namespace {

class Algebra : public testing::Test {
 protected:
  Context context_;
  Index n_ = context_.Symbol("n");
  Index m_ = context_.Symbol("m");
  Index i_ = context_.Axis(0, n_);
  Index j_ = context_.Axis(1, m_);
};

TEST_F(Algebra, EqualPolynomialsAreOneNode) {
  EXPECT_EQ((n_ + 1) * (n_ - 1), n_ * n_ - 1);
  EXPECT_EQ(n_ + m_ - n_, m_);
  EXPECT_EQ(ToString(n_ * 2 + 1), "2*n + 1");
}

TEST_F(Algebra, DivisionUndoesFlatteningWithSymbolicSizes) {
  const Indices shape = {n_, m_, 64};
  const Indices point = {i_, j_, context_.Axis(2, 64)};
  EXPECT_EQ(Delinearize(Linearize(point, shape), shape), point);
  EXPECT_EQ((i_ * 4 + context_.Axis(2, 4)) / 12, i_ / 3);
}

TEST_F(Algebra, CoordinatesOfAReshapeAddUpToTheOffset) {
  const Buffer* x = context_.NewBuffer("x", DType::kFloat32, {n_, m_, 3});
  const Index flat = context_.NewVar(n_ * m_ * 3);
  EXPECT_EQ(Flatten(Load(x, Delinearize(flat, x->shape))).offset(), flat);
}

TEST_F(Algebra, ProvesOnlyWhatHoldsForEverySize) {
  EXPECT_TRUE(ProvesInRange(i_ * m_ + j_, n_ * m_));
  EXPECT_TRUE(ProvesInRange(n_ - 1 - i_, n_));
  EXPECT_FALSE(ProvesInRange(i_ + 1, n_));
  EXPECT_FALSE(ProvesInRange(i_ % m_, m_)) << "m may be 0";
}

TEST_F(Algebra, OverflowIsAnError) { EXPECT_THROW(n_ * kMaxSize * kMaxSize, Error); }

// Builds an expression and its plain value side by side, then gives the variables their values.
TEST_F(Algebra, RandomExpressionsKeepTheirValuesAndProofsHold) {
  struct Known {
    Index index;
    int64_t value;
  };
  std::mt19937 random(7);  // NOLINT(cert-msc*, bugprone-random-generator-seed)
  const auto below = [&](int64_t end) { return static_cast<int64_t>(random() % end); };
  for (int round = 0; round < 3000; ++round) {
    const int64_t n = 1 + below(9);
    const int64_t m = 1 + below(5);
    std::vector<Known> pool = {{n_, n},
                               {m_, m},
                               {i_, below(n)},
                               {j_, below(m)},
                               {context_.Axis(2, 4), below(4)},
                               {context_.Symbol("z"), below(2)}};
    Rewriter bind;
    for (const Known& known : pool) bind.Replace(known.index, known.value);
    for (int step = 0; step < 7; ++step) {
      const Known a = pool[pool.size() - 1 - below(4)];
      const Known b = pool[below(std::ssize(pool))];
      const int64_t c = 1 + below(8);
      const Known divisor = below(2) == 0 ? Known{c, c} : Known{m_ * c, m * c};
      const std::array<Known, 8> results = {{
          {a.index + b.index, a.value + b.value},
          {a.index - b.index + c, a.value - b.value + c},
          {a.index * divisor.index + b.index, a.value * divisor.value + b.value},
          {a.index * (c - 4), a.value * (c - 4)},
          {a.index / divisor.index, FloorQuotient(a.value, divisor.value)},
          {a.index % divisor.index, FloorRemainder(a.value, divisor.value)},
          {Min(a.index, b.index), std::min(a.value, b.value)},
          {Max(a.index, c), std::max(a.value, c)},
      }};
      for (const auto& [index, value] : results) {
        ASSERT_EQ(bind(index), Index(value)) << ToString(index);
        ASSERT_TRUE(value >= 0 || !ProvesNonNegative(index)) << ToString(index);
        ASSERT_TRUE(index.range().min <= value && value <= index.range().max) << ToString(index);
        ASSERT_GE(bind(UpperBound(index).value_or(value)).constant(), value) << ToString(index);
      }
      pool.push_back(results[below(std::ssize(results))]);
    }
  }
}

}  // namespace
}  // namespace tenfuse::ir
