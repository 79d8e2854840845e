#include <gmock/gmock.h>
#include <tenfuse/tenfuse.h>
#include <unistd.h>

#include <fstream>

namespace tenfuse {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string Varint(uint64_t value) {
  const auto low = static_cast<char>(value & 127);
  return value < 128 ? std::string{low} : static_cast<char>(low | 128) + Varint(value >> 7);
}
std::string Field(int number, int64_t value) { return Varint(number << 3) + Varint(value); }
std::string Field(int number, const std::string& bytes) {
  return Varint(number << 3 | 2) + Varint(bytes.size()) + bytes;
}

std::string Slot(int side, const std::string& name, const std::string& variable) {
  return Field(side, Field(1, name) + Field(2, variable));
}

std::string Operation(const std::string& type, const std::string& x, const std::string& out,
                      const std::string& attribute) {
  return Field(4, Slot(1, "X", x) + Slot(2, "Out", out) + Field(3, type) + Field(4, attribute));
}

std::string FloatVector(const std::string& name, int64_t size) {
  const std::string tensor = Field(3, Field(1, Field(1, 5) + Field(2, size)));
  return Field(3, Field(1, name) + Field(2, Field(1, 7) + tensor));
}

// As Paddle 2.3 would save y = kthvalue(x, k), with shape [1] where later ones have 0-D.
std::string SaveKthvalue(const std::string& k) {
  const std::string column = Field(1, "col") + Field(3, 0);
  const std::string block =
      FloatVector("x", -1) + FloatVector("y", 1) + Operation("feed", "feed", "x", column) +
      Operation("kthvalue", "x", "y", Field(1, "k") + k) + Operation("fetch", "y", "fetch", column);
  std::string prefix = testing::TempDir() + "kthvalue" + std::to_string(getpid());
  std::ofstream(prefix + ".pdmodel", std::ios::binary) << Field(1, block);
  return prefix;
}

TEST(Paddle, AnOldFileLoadsWithAnIntegerOfEitherWidth) {
  for (const int int32_or_int64 : {3, 13}) {
    const std::string prefix = SaveKthvalue(Field(int32_or_int64, 2));
    const std::vector<float> x = {5, 1, 3};
    const Tensor y = Compile(FromPaddle(prefix)).RunByName({{"x", Tensor::View(x.data(), {3})}})[0];
    EXPECT_THAT(y.shape(), ElementsAre(1));
    EXPECT_EQ(*y.data<float>(), 3);

    std::filesystem::remove(prefix + ".pdmodel");
    EXPECT_THAT([&] { FromPaddle(prefix); }, ThrowsMessage<Error>(HasSubstr("is missing")));
  }
}

}  // namespace
}  // namespace tenfuse
