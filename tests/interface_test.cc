#include <array>

#include "helpers.h"

namespace tenfuse {
namespace {

using ::testing::ElementsAre;
using testing::Refuses;

std::vector<float> Floats(const Tensor& tensor) {
  return {tensor.data<float>(), tensor.data<float>() + tensor.size()};
}

TEST(Interface, RunsOnTheCallersMemoryInOrderOrByName) {
  NetBuilder b("scale");
  const Variable x = b.CreateInput(Float(32), {"batch", 2}, "x");
  const Variable y = b.CreateInput(Float(32), {}, "y");
  const Executable executable = Compile(b.Build({1 - x * y}), DefaultHostTarget());

  const std::vector<float> data = {1, 2, 3, 4};
  const Tensor factor = Tensor::View(&data[1], {});
  EXPECT_THAT(Floats(executable.Run({Tensor::View(data.data(), {2, 2}), factor})[0]),
              ElementsAre(-1, -3, -5, -7));
  const Tensor transposed = Tensor::View(data.data(), {2, 2}, {4, 8});
  EXPECT_THAT(Floats(executable.RunByName({{"y", factor}, {"x", transposed}})[0]),
              ElementsAre(-1, -5, -3, -7));
}

TEST(Interface, EqualityTakesNumbersAndSizesOnEitherSide) {
  NetBuilder b;
  const Variable x = b.CreateInput(Int(64), {"n"});
  const Variable all = (x == 1) & (1 == x) & (x != 0) & (x == x.shape()[0]) & (x == x * x);
  const int64_t one = 1;
  EXPECT_TRUE(*Compile(b.Build({all})).Run({Tensor::View(&one, {1})})[0].data<bool>());
}

TEST(InterfaceDeathTest, RunsWhileTheProcessExits) {
  static const auto negate = [] {
    NetBuilder b;
    static const auto* executable =
        new Executable(Compile(b.Build({-b.CreateInput(Float(32), {"n"})})));
    const float one = 1;
    return *executable->Run({Tensor::View(&one, {1})})[0].data<float>();
  };
  const auto run_and_exit = [] {
    negate();
    std::atexit([] {
      // These take over whatever the thread has just freed, so a write to that shows.
      std::vector<std::string> others;
      others.reserve(4096);
      for (size_t i = 0; i < 4096; ++i) others.emplace_back(16 + i % 256, 'x');
      const std::vector<std::string> before = others;
      std::_Exit(negate() == -1 && others == before ? 7 : 1);
    });
    std::exit(0);
  };
  EXPECT_EXIT(run_and_exit(), ::testing::ExitedWithCode(7), "");
}

TEST(Interface, SizesAreExpressions) {
  NetBuilder b;
  const Variable x = b.CreateInput(Float(32), {"n", -1, 6});
  const Size n = x.shape()[0];
  EXPECT_EQ((2 * n + 1).ToString(), "2*n + 1");
  EXPECT_EQ(b.Concat({x, x}).shape()[0], n + n);
  EXPECT_EQ(b.Reshape(x, {0, 0, 2, -1}).shape()[3], 3);
  EXPECT_EQ(Size(-7) / 2, -4);
  EXPECT_THAT([&] { return n.value(); }, Refuses("not known until the program runs"));
}

TEST(Interface, ALoopAppendsToAnArray) {
  NetBuilder b;
  const Variable x = b.CreateInput(Float(32), {"n"});
  const NetBuilder::Variables state =
      b.WhileLoop([&](const auto& values) { return values[0] < 2; },
                  [&](const auto& values) -> NetBuilder::Variables {
                    const Variable best = b.TopK(x, 2)[0] * b.Cast(values[0] + 1, Float(32));
                    return {values[0] + 1, b.ArrayWrite(best, values[0], values[1])};
                  },
                  {b.FillConstant({}, 0), b.CreateArray(Float(32))});
  const Executable executable = Compile(b.Build({b.ArrayToTensor(state[1], 0)[0], state[1]}));

  const std::vector<float> data = {3, 1, 5};
  const std::vector<Tensor> results = executable.Run({Tensor::View(data.data(), {3})});
  EXPECT_THAT(Floats(results[0]), ElementsAre(5, 3, 10, 6));
  ASSERT_EQ(results[1].kind(), Tensor::Kind::kArray);
  EXPECT_THAT(Floats(results[1].parts()[1]), ElementsAre(10, 6));
}

TEST(Interface, RefusalsAreExceptions) {
  NetBuilder b;
  const Variable x = b.CreateInput(Float(32), {2}, "x");
  EXPECT_THAT([&] { b.Softmax(x, {1}); }, Refuses("softmax: axis 1 is outside [-1, 1)"));
  EXPECT_THAT([] { Float(8); }, Refuses("no float dtype of 8 bits"));
  const Executable executable = Compile(b.Build({-x, x + x}));

  std::array<float, 4> data = {1, 2};
  const Tensor input = Tensor::View(data.data(), {2});
  const Tensor output = Tensor::View(&data[2], {2});
  EXPECT_THAT([&] { executable.Run({Tensor::Empty(Int(32), {2})}); },
              Refuses("input 'x' must have dtype float32"));
  EXPECT_THAT([&] { executable.Run({Tensor::View(static_cast<float*>(nullptr), {2})}); },
              Refuses("has no data"));
  EXPECT_THAT([&] { executable.Run({input}, {output, output}); }, Refuses("share memory"));
  EXPECT_THAT([&] { return input.data<double>(); }, Refuses("holds float32, not float64"));
  executable.Run({input}, {output, input});
  EXPECT_THAT(data, ElementsAre(2, 4, -1, -2));
}

TEST(Helpers, AllCloseCanFail) {
  const Tensor tensor = testing::RandomTensor(Float(32), {9});
  const Tensor other = tensor.Clone();
  EXPECT_TRUE(testing::AllClose({other}, {tensor}));
  other.data<float>()[8] += 1e-3F;
  EXPECT_FALSE(testing::AllClose({other}, {tensor}));
}

}  // namespace
}  // namespace tenfuse
