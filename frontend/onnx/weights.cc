#include "frontend/onnx/weights.h"

#include <array>
#include <charconv>

#include "support/check.h"
#include "support/text.h"

namespace tenfuse::onnx {
namespace {

namespace fs = std::filesystem;

bool Leaves(const fs::path& relative) { return relative.empty() || *relative.begin() == ".."; }

int64_t CountOf(const StoredTensor& stored, const std::string& key, int64_t fallback) {
  const auto found = stored.external.find(key);
  if (found == stored.external.end()) return fallback;
  const std::string& text = found->second;
  int64_t count = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 0)
    Fail("the {} of its external data must be a count, got '{}'", key, text);
  return count;
}

std::string_view ExternalPart(const StoredTensor& stored, std::string_view file, int64_t bytes) {
  const int64_t offset = CountOf(stored, "offset", 0);
  const int64_t length = CountOf(stored, "length", bytes);
  if (length > std::ssize(file) - offset) {
    Fail("the external data file '{}' is truncated: it has {} bytes, and {} are needed from {} on",
         stored.external.at("location"), file.size(), length, offset);
  }
  return file.substr(offset, length);
}

}  // namespace

Weights::Weights(const fs::path& model_path) : model_path_(model_path) {
  contents_ = Open(model_path, "the model file").contents();
}

const runtime::MappedFile& Weights::Open(const fs::path& path, std::string_view role) {
  const auto [entry, is_new] = files_.try_emplace(path, path, role);
  if (is_new) file_bytes_ += std::ssize(entry->second.contents());
  return entry->second;
}

// In a download cache both files are links into one store, so the folder that really holds the
// model counts as its folder too.
fs::path Weights::Locate(const StoredTensor& stored) const {
  if (!stored.external.contains("location")) Fail("its external data has no location");
  const std::string& location = stored.external.at("location");
  if (model_path_.empty())
    Fail("its external data '{}' is missing; pass the model's path, not its contents", location);
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.is_relative() && !Leaves(relative) && location.find('\0') == std::string::npos) {
    const std::array folders = {fs::canonical(fs::absolute(model_path_).parent_path()),
                                fs::canonical(model_path_).parent_path()};
    const bool is_beside_target =
        !fs::exists(folders[0] / relative) && fs::exists(folders[1] / relative);
    const fs::path path = fs::weakly_canonical(folders[is_beside_target ? 1 : 0] / relative);
    for (const fs::path& folder : folders) {
      if (!Leaves(path.lexically_relative(folder))) return path;
    }
  }
  Fail("its external data '{}' is outside the model's folder", location);
}

Value Weights::Load(NetBuilder& b, const StoredTensor& stored) try {
  const DType dtype = ToDType(stored.type);
  const int64_t bytes =
      Tensor::View(dtype, static_cast<const void*>(nullptr), stored.shape).bytes();
  const fs::path path = stored.is_external ? Locate(stored) : model_path_;
  const runtime::MappedFile* file = path.empty() ? nullptr : &Open(path, "the external data file");
  const std::string_view data = stored.is_external ? ExternalPart(stored, file->contents(), bytes)
                                : stored.decoded.empty() ? stored.raw
                                                         : stored.decoded;
  if (std::ssize(data) != bytes)
    Fail("{}{} needs {} bytes, got {}", Name(dtype), ListText(stored.shape), bytes, data.size());
  runtime::RequireValidElements(dtype, data);
  // Calls of a function, and tensors that share external data, load the same bytes again.
  constexpr int64_t kMaxCopies = 16;
  constexpr int64_t kAllowance = int64_t{1} << 28;
  loaded_bytes_ += bytes;
  if (loaded_bytes_ > kMaxCopies * file_bytes_ + kAllowance)
    Fail("the constants come to over {} times the size of the model's files", kMaxCopies);
  Value constant =
      OfConstant(b, Tensor::View(dtype, static_cast<const void*>(data.data()), stored.shape));
  // The builder has made its copy, so no weights are held twice for long.
  if (file) file->Release(bytes);
  return constant;
} catch (const std::runtime_error& error) {  // Ours, or the file system's.
  Fail("tensor '{}': {}", stored.name, error.what());
}

}  // namespace tenfuse::onnx
