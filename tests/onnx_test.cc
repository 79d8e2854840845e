#include <gmock/gmock.h>
#include <tenfuse/tenfuse.h>

namespace tenfuse {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// Protobuf's fields, for numbers below 16 and values or lengths below 128.
std::string Field(int number, int value) {
  return {static_cast<char>(number << 3), static_cast<char>(value)};
}
std::string Field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

// y = op(x, x), where x is float32[n].
std::string Model(const std::string& op) {
  const std::string node = Field(1, "x") + Field(1, "x") + Field(2, "y") + Field(4, op);
  const std::string type = Field(1, Field(1, 1) + Field(2, Field(1, Field(2, "n"))));
  const std::string graph =
      Field(1, node) + Field(11, Field(1, "x") + Field(2, type)) + Field(12, Field(1, "y"));
  return Field(1, 8) + Field(7, graph) + Field(8, Field(2, 17));
}

Program Import(const std::string& bytes) { return FromOnnx(std::as_bytes(std::span(bytes))); }

TEST(Onnx, AModelFromBytesRunsByNameAndBadOnesAreRefused) {
  const Program program = Import(Model("Mul"));
  EXPECT_THAT(program.OutputNames(), ElementsAre("y"));
  const std::vector<float> x = {1, -2, 3};
  const Tensor y = Compile(program).RunByName({{"x", Tensor::View(x.data(), {3})}})[0];
  EXPECT_THAT(std::vector(y.data<float>(), y.data<float>() + y.size()), ElementsAre(1, 4, 9));

  EXPECT_THAT([] { Import(Model("Odd")); }, ThrowsMessage<Error>(HasSubstr("Odd (node 'y')")));
  EXPECT_THAT([] { Import(Model("Mul").substr(0, 20)); },
              ThrowsMessage<Error>(HasSubstr("truncated")));
  EXPECT_THAT([] { FromOnnx("no/such.onnx"); }, ThrowsMessage<Error>(HasSubstr("is missing")));
}

}  // namespace
}  // namespace tenfuse
