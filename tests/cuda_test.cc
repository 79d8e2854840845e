// The CUDA target through the C++ interface, on the emulator.
#ifdef CUDA_EMULATOR

#include "helpers.h"

namespace tenfuse {
namespace {

using testing::AllClose;
using testing::Refuses;

class Cuda : public ::testing::Test {
 protected:
  static Program Softmax() {
    NetBuilder b;
    return b.Build({b.Softmax(b.CreateInput(Float(32), {"m", "n"}), {-1})});
  }
  Program program_ = Softmax();
  Executable executable_ = Compile(program_, DefaultNVGPUTarget());
  Tensor x_ = testing::RandomTensor(Float(32), {5, 44});
};

TEST_F(Cuda, ResultsAreWhereTheFirstInputIs) {
  const std::vector<Tensor> expected = Interpret(program_, {x_});
  EXPECT_TRUE(AllClose(executable_.Run({x_}), expected));
  const Tensor result = executable_.RunOn(Stream(), {ToDevice(x_, 1)})[0];
  EXPECT_EQ(result.device(), 1);
  EXPECT_TRUE(AllClose({ToHost(result)}, expected));
}

TEST_F(Cuda, TheCallersDeviceMemoryIsUsedInPlace) {
  const TensorType type = executable_.OutputTypes({x_})[0];
  const Tensor memory = ToDevice(Tensor::Empty(type.dtype, type.shape));
  executable_.Run({x_}, {Tensor::View(memory.data<float>(), type.shape).OnDevice(0)});
  EXPECT_TRUE(AllClose({ToHost(memory)}, Interpret(program_, {x_})));
}

TEST_F(Cuda, BadDeviceTensorsAreRefused) {
  const Tensor x = ToDevice(x_);
  const Tensor odd = Tensor::View(Float(32), static_cast<char*>(x.data()) + 1, {2, 4}).OnDevice(0);
  EXPECT_THAT([&] { executable_.Run({odd}); }, Refuses("must be aligned to its size"));
  EXPECT_THAT([&] { x.Clone(); }, Refuses("must be in the CPU's memory"));
  EXPECT_THAT([&] { ToHost(x_); }, Refuses("on a CUDA device"));
  EXPECT_THAT([&] { ToDevice(x); }, Refuses("on CUDA device 0 already"));
}

}  // namespace
}  // namespace tenfuse

#endif
