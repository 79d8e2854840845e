#include "readers.h"

#include <tenfuse/tenfuse.h>
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <ranges>

#include "frontend/pipeline.h"
#include "frontend/saving/format.h"
#include "support/check.h"

namespace tenfuse::testing {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using runtime::Format;

std::vector<std::string_view> Parts(std::string_view bytes) {
  std::vector<std::string_view> parts;
  for (const auto part : bytes | std::views::split(kSeparator)) parts.emplace_back(part);
  parts.resize(std::max<size_t>(parts.size(), 1));
  return parts;
}

std::string Sealed(Format format, std::string_view bytes) {
  const std::vector<std::string_view> parts = Parts(bytes);
  runtime::Document document{std::string(parts[0])};
  for (const std::string_view part : parts | std::views::drop(1)) {
    document.sections.emplace_back([part] {
      return Tensor::View(UInt(8), static_cast<const void*>(part.data()), {std::ssize(part)});
    });
  }
  std::string file;
  document.Write(format, [&](std::string_view more) { file += more; });
  return file;
}

struct Folder {
  Folder() { fs::create_directory(path); }
  ~Folder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
  fs::path Write(const std::string& name, std::string_view bytes) const {
    std::ofstream(path / name, std::ios::binary) << bytes;
    return path / name;
  }
  fs::path path = fs::temp_directory_path() / fmt::format("tenfuse_fuzz_{}", getpid());
};

// A valid program may loop for ever, or ask for any amount of work.
void InterpretBriefly(const Program& program) {
  constexpr int64_t kMostInputBytes = 1 << 20;
  std::vector<std::vector<char>> zeros;
  std::vector<Tensor> inputs;
  for (const auto& [name, dtype, sizes] : program.Inputs()) {
    Tensor::Dims shape;
    for (const Size& size : sizes) shape.push_back(size.IsConstant() ? size.value() : 2);
    const int64_t bytes = Tensor::View(dtype, static_cast<void*>(nullptr), shape).bytes();
    if (bytes > kMostInputBytes) return;
    inputs.push_back(
        Tensor::View(dtype, static_cast<void*>(zeros.emplace_back(bytes + 1).data()), shape));
  }
  static Clock::time_point deadline;
  deadline = Clock::now() + std::chrono::milliseconds(30);
  const std::shared_ptr<void> restore(nullptr, [](void*) { SetInterruptCheck(nullptr); });
  SetInterruptCheck([] {
    if (Clock::now() > deadline) Fail("it takes too long");
  });
  Interpret(program, inputs);
}

void Use(const Program& program, std::string_view bytes) {
  program.ToString();
  if (bytes.size() % 8 != 0) return;  // The rest takes far longer than reading.
  Lower(program.data(), {codegen::CpuWith("avx2"), true, 1});
  InterpretBriefly(program);
}

// Their machine code is trusted, so it is loaded but not run.
void ReadCode(std::string_view reader, std::string_view bytes) {
  if (reader == "export") {
    const Folder folder;
    const fs::path path = folder.Write("model.tfx", Sealed({Format::Content::kExport, 1}, bytes));
    runtime::Exported exported = runtime::Exported::Read(path);
    return LoadCode(exported.runnable, 1);
  }
  constexpr Format kEntry = {Format::Content::kCacheEntry, 1};
  const std::string file = Sealed(kEntry, bytes);
  const runtime::DocumentView document(file, kEntry, "the entry");
  runtime::Decoder decoder(document);
  decoder.Next<std::string>();
  auto generated = decoder.Next<Generated>();
  LoadCode(generated.runnable, 1);
}

Program ReadProgram(std::string_view reader, std::string_view bytes) {
  if (reader == "program")
    return DecodeProgram(Sealed(saved::FormatAfter(Upgrades()), bytes), "the data");
  if (reader == "onnx") return FromOnnx(std::as_bytes(std::span(bytes)));
  Ensure(reader == "json" || reader == "pdmodel", "there is such a reader");
  const Folder folder;
  const std::vector<std::string_view> parts = Parts(bytes);
  folder.Write(fmt::format("model.{}", reader), parts[0]);
  if (parts.size() > 1) folder.Write("model.pdiparams", parts[1]);
  return FromPaddle(folder.path / "model");
}

}  // namespace

void Read(std::string_view reader, std::string_view bytes) {
  try {
    const bool has_code = reader == "export" || reader == "cache";
    has_code ? ReadCode(reader, bytes) : Use(ReadProgram(reader, bytes), bytes);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace tenfuse::testing
