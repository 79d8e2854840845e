#include <atomic>
#include <cstring>
#include <thread>

#include "helpers.h"

namespace tenfuse::testing {
namespace {

// It has a product with packed weights, a reduction in chunks, a routine and a loop.
Program OfEveryKind() {
  NetBuilder b;
  const Variable x = b.CreateInput(Float(32), {"n", 64});
  const Variable y = b.Softmax(b.Matmul(x, b.Constant(RandomTensor(Float(32), {64, 64}, 1))), {-1});
  const Variable doubled =
      b.WhileLoop([](const auto& v) { return v[0] < 1e4; },
                  [](const auto& v) { return std::vector{v[0] * 2}; }, {b.ReduceSum(y * y)})[0];
  return b.Build({b.Sort(y) + doubled});
}

bool SameBits(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && std::memcmp(a.data(), b.data(), a.bytes()) == 0;
}

TEST(Threads, ManyCompileAndCallAtOnceAndGetTheSameBits) {
  const Program program = OfEveryKind();
  const Executable shared = Compile(program, {.threads = 3});
  const Executable alone = Compile(OfEveryKind(), {.threads = 1});
  std::vector<std::jthread> threads;
  for (int id = 1; id <= 4; ++id) {
    threads.emplace_back([&, id] {
      const Executable own = Compile(program, {.threads = id});
      for (int round = 0; round < 6; ++round) {
        const std::vector<Tensor> inputs = {RandomTensor(Float(32), {id + round * 400, 64}, id)};
        const Tensor expected = alone.Run(inputs)[0];
        EXPECT_TRUE(SameBits(shared.Run(inputs)[0], expected));
        EXPECT_TRUE(SameBits(own.Run(inputs)[0], expected));
        if (round == 0) {
          EXPECT_TRUE(AllClose(Interpret(program, inputs), {expected}));
          EXPECT_EQ(shared.Explain(), shared.Explain());
        }
      }
    });
  }
}

TEST(Interrupt, ACheckThatThrowsEndsALoopAndLeavesItUsable) {
  NetBuilder b;
  const Executable loop = Compile(b.Build(b.WhileLoop(
      [](const auto& v) { return v[0] != 0; }, [](const auto& v) { return std::vector{v[0] - 2}; },
      {b.CreateInput(Int(64), {})})));
  int64_t start = 1;
  SetInterruptCheck([] { throw std::domain_error("enough"); });
  EXPECT_THROW(loop.Run({Tensor::View(&start, {})}), std::domain_error);
  SetInterruptCheck(nullptr);
  start = 4;
  EXPECT_EQ(*loop.Run({Tensor::View(&start, {})})[0].data<int64_t>(), 0);
}

}  // namespace
}  // namespace tenfuse::testing
