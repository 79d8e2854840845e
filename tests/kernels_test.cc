// Each schedule family through the C++ interface, at sizes that reach every tail.
#include "helpers.h"

namespace tenfuse {
namespace {

using testing::ExpectMatchesInterpreter;
using Variables = NetBuilder::Variables;

std::vector<testing::SymbolValues> AwkwardSizes() {
  std::vector<testing::SymbolValues> sizes;
  for (const auto& [m, n] :
       {std::pair{0, 8}, {1, 1}, {3, 17}, {19, 2}, {67, 71}, {300, 33}, {2, 17001}}) {
    sizes.push_back({{"m", m}, {"n", n}});
  }
  return sizes;
}

class Kernels : public ::testing::TestWithParam<DType> {
 protected:
  Variable Input(const Shape& shape) { return b_.CreateInput(GetParam(), shape); }
  void Expect(const Variables& outputs, int kernels = 1) {
    ExpectMatchesInterpreter(b_.Build(outputs), kernels, AwkwardSizes());
  }
  NetBuilder b_;
};

TEST_P(Kernels, MapWithSeveralOutputs) {
  const Variable sum = Input({"m", "n"}) + Input({"n"});
  Expect({sum, sum > 1, b_.Reverse(sum, {1}) * 2});
}

TEST_P(Kernels, RowReduction) { Expect({b_.ReduceSum(Input({"m", "n"}), {1})}); }
TEST_P(Kernels, ColumnReduction) { Expect({b_.ReduceSum(Input({"m", "n"}), {0})}); }
TEST_P(Kernels, WholeReduction) { Expect({b_.ReduceSum(b_.Abs(Input({"m", "n"})))}); }
TEST_P(Kernels, Transpose) { Expect({b_.Transpose(Input({"m", "n"}), {1, 0})}); }

TEST_P(Kernels, ShortRowsRunAcrossLanes) {
  const Variable x = Input({"n", 7});
  Expect({x - b_.ReduceMin(x, {1}, true)});
}

TEST_P(Kernels, PlanesInterleaveAndPart) {
  Expect({b_.Transpose(Input({"n", 3}), {1, 0}), b_.Transpose(Input({2, "m"}), {1, 0})}, 2);
}

TEST_P(Kernels, StridedSlicesAndBorders) {
  const Variable x = Input({"m", "n"});
  const Variable odd = b_.Slice(x, {1}, {1}, {INT64_MAX}, {}, {2});
  Expect({b_.Concat({odd, x, Input({"m", 3})}, 1)});
}

TEST_P(Kernels, Gather) { Expect({b_.Gather(Input({"m", 4}), b_.CreateInput(Int(32), {"n"}), 1)}); }

TEST_P(Kernels, GuardedStencil) {
  const Variable x = Input({"m", "n"});
  Expect({b_.Compute(x.shape(), [&](const Variables& i) {
    return b_.Select(i[0] > 0, x(i[0] - 1, i[1]), 0) +
           b_.Select(i[1] + 2 < x.shape()[1], x(i[0], i[1] + 2), 1);
  })});
}

INSTANTIATE_TEST_SUITE_P(Widths, Kernels,
                         ::testing::Values(UInt(8), BFloat16(), Float(32), Int(64)),
                         [](const auto& each) { return std::string(Name(each.param)); });

TEST(Fusion, BiasedSoftmaxIsOneKernelForEveryShape) {
  NetBuilder b;
  const Variable x = b.CreateInput(Float(32), {"m", "n"});
  const Variable bias = b.CreateInput(Float(32), {"n"});
  ExpectMatchesInterpreter(b.Build({b.Softmax(x * 0.125 + bias, {-1})}), 1, AwkwardSizes());
}

TEST(Fusion, RowAndColumnReductionsShareOnePass) {
  NetBuilder b;
  const Variable x = b.CreateInput(Float(64), {"m", "n"});
  ExpectMatchesInterpreter(b.Build({b.LayerNorm(x), b.ReduceMean(b.Erf(x), {0})}), 1,
                           AwkwardSizes());
}

TEST(Fusion, MathFunctionsInlineAtEveryWidth) {
  for (const DType dtype : {Float(16), Float(32), Float(64)}) {
    NetBuilder b;
    const Variable x = b.CreateInput(dtype, {"n"});
    const Variables outputs = {b.Exp(x), b.Log(x),  b.Tanh(x),        b.Sin(x),
                               b.Cos(x), b.Gelu(x), b.Cast(x, Int(8))};
    ExpectMatchesInterpreter(b.Build(outputs), 1, {{{"n", 1}}, {{"n", 203}}});
  }
}

TEST(Fusion, AUsersMatrixProductTakesItsEpilogue) {
  NetBuilder b;
  const Variable x = b.CreateInput(Float(32), {"m", 20});
  const Variable w = b.CreateInput(Float(32), {20, "n"});
  const Variable product = b.Compute({"m", "n"}, [&](const Variables& i) {
    return b.SumOver(20, [&](const Variable& r) { return x(i[0], r) * w(r, i[1]); });
  });
  ExpectMatchesInterpreter(b.Build({b.Relu(product)}), 1, AwkwardSizes());
}

class Products : public Kernels {};

TEST_P(Products, PacksAConstantAndFusesBothSides) {
  const Variable weights = b_.Constant(testing::RandomTensor(GetParam(), {587, 70}));
  Expect({b_.Relu(b_.Matmul(Input({"m", 587}) * 2, weights) + Input({"m", 70}))});
}

TEST_P(Products, TakesBatchesAndTransposedFactors) {
  ExpectMatchesInterpreter(
      b_.Build({b_.Matmul(Input({2, "k", "m"}), Input({2, "n", "k"}), true, true)}), 1,
      {{{"m", 1}, {"n", 9}, {"k", 3}},
       {{"m", 67}, {"n", 83}, {"k", 19}},
       {{"m", 5}, {"n", 3}, {"k", 0}}});
}

TEST_P(Products, ConvolvesWithPaddingAndStrides) {
  ExpectMatchesInterpreter(
      b_.Build({b_.Conv2d(Input({2, 5, "h", "w"}), Input({19, 5, 3, 3}), {2, 1}, {1, 1})}), 1,
      {{{"h", 1}, {"w", 1}}, {{"h", 23}, {"w", 29}}});
}

TEST_P(Products, AttendsWithoutStoringScores) {
  ExpectMatchesInterpreter(b_.Build({b_.ScaledDotProductAttention(
                               Input({2, "m", 24}), Input({2, "n", 24}), Input({2, "n", 20}))}),
                           1, {{{"m", 1}, {"n", 5}}, {{"m", 31}, {"n", 70}}});
}

INSTANTIATE_TEST_SUITE_P(Widths, Products, ::testing::Values(Float(32), Float(64)),
                         [](const auto& each) { return std::string(Name(each.param)); });

}  // namespace
}  // namespace tenfuse
