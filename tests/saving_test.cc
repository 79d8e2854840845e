#include "frontend/saving/format.h"
#include "helpers.h"

namespace tenfuse {
namespace {

using testing::AllClose;
using testing::RandomInputs;
using testing::Refuses;

Program Kthvalue() {
  NetBuilder b;
  return b.Build(b.Kthvalue(b.CreateInput(Float(32), {"n", 9}) * 2, 3, 1));
}

// As a release of that version would have saved it, if its kthvalue differed by `edit`.
std::string Saved(uint32_t version, const Upgrade& edit) {
  auto data = std::make_shared<hlir::ProgramData>(Kthvalue().data());
  edit(data->operations.back());
  std::string bytes;
  EncodeProgram(Program(data))
      .document.Write({runtime::Format::Content::kProgram, version},
                      [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

TEST(Saving, AProgramComesBackFromAFileOrFromMemory) {
  const Program program = Kthvalue();
  const std::string path = ::testing::TempDir() + "saving_test.tenfuse";
  program.Save(path);
  EXPECT_EQ(Load(path).ToString(), program.ToString());
  std::filesystem::remove(path);
  std::string bytes;
  program.SaveTo([&](std::string_view piece) { bytes += piece; });
  const std::vector<Tensor> inputs = RandomInputs(program, {{"n", 4}});
  EXPECT_TRUE(AllClose(Compile(Load(std::as_bytes(std::span(bytes)))).Run(inputs),
                       Interpret(program, inputs)));
}

TEST(Saving, UpgradesLeadFromEachOlderVersion) {
  const auto k_as_real = [](hlir::Operation& op) { op.attributes["k"] = 3.0; };
  const auto lacks_keepdim_too = [&](hlir::Operation& op) {
    k_as_real(op);
    op.attributes.erase("keepdim");
  };
  const auto k_to_integer = [](hlir::Operation& op) {
    if (op.name == "kthvalue")
      op.attributes["k"] = ir::Index(static_cast<int64_t>(std::get<double>(op.attributes["k"])));
  };
  const std::vector<Upgrade> upgrades = {WithDefault("kthvalue", "keepdim", false), k_to_integer};
  for (const std::string& bytes :
       {Saved(1, lacks_keepdim_too), Saved(2, k_as_real), Saved(3, [](hlir::Operation&) {})}) {
    EXPECT_EQ(DecodeProgram(bytes, "it", upgrades).ToString(), Kthvalue().ToString());
  }
}

TEST(Saving, WhatALaterReleaseSavedIsRefusedByName) {
  const auto load = [](const std::string& bytes) {
    return [bytes] { DecodeProgram(bytes, "'a'", {}); };
  };
  EXPECT_THAT(load(Saved(7, [](hlir::Operation&) {})),
              Refuses("'a' has format version 7, which is newer than this tenfuse's 1"));
  EXPECT_THAT(load(Saved(1, [](hlir::Operation& op) { op.name = "novel"; })),
              Refuses("there is no operator 'novel'"));
  EXPECT_THAT(load(Saved(1, [](hlir::Operation& op) { op.attributes["k"] = 3.0; })),
              Refuses("kthvalue: the attribute k has the wrong type"));
}

struct Before {
  int32_t count;
  TENFUSE_FIELDS(count)
};
struct After {
  int64_t count;
  std::string added = "default";
  TENFUSE_FIELDS(count, added)
};

TEST(Saving, AFieldMayWidenOrBeAdded) {
  runtime::Encoder encoder;
  encoder.Put(std::vector<Before>{{-5}, {7}});
  std::string bytes;
  constexpr runtime::Format kFormat = {runtime::Format::Content::kExport, 1};
  encoder.document.Write(kFormat, [&](std::string_view piece) { bytes += piece; });
  const runtime::DocumentView document(bytes, kFormat, "it");
  const auto read = runtime::Decoder(document).Next<std::vector<After>>();
  ASSERT_EQ(read.size(), 2);
  EXPECT_EQ(read[0].count, -5);
  EXPECT_EQ(read[1].added, "default");
}

}  // namespace
}  // namespace tenfuse
