#include "frontend/cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>

#include "frontend/saving/format.h"
#include "runtime/guard_pages.h"
#include "runtime/shared_library.h"
#include "runtime/storage/codec.h"
#include "support/check.h"
#include "support/text.h"

namespace tenfuse {
namespace {

namespace fs = std::filesystem;

// The key has the build, so an entry's fields can change with no new version.
constexpr runtime::Format kEntryFormat = {runtime::Format::Content::kCacheEntry, 1};
constexpr std::string_view kExtension = ".tenfuse-kernels";
// Each shard is a folder with its share of the limits, so that keeping to them costs a short
// listing.
constexpr int kShards = 16;
constexpr size_t kMostEntriesInShard = 256;

std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

// Empty if there is none.
fs::path Folder() {
  const std::string_view given = Variable("TENFUSE_CACHE");
  if (given == "off") return {};
  if (!given.empty()) return given;
  if (const fs::path caches = Variable("XDG_CACHE_HOME"); caches.is_absolute())
    return caches / "tenfuse";
  const fs::path home = Variable("HOME");
  return home.is_absolute() ? home / ".cache/tenfuse" : fs::path();
}

int64_t MostBytesInShard() {
  uint32_t mebibytes = 512;
  const std::string_view given = Variable("TENFUSE_CACHE_MB");
  const auto [end, error] = std::from_chars(given.begin(), given.end(), mebibytes);
  if (!given.empty() && (error != std::errc() || end != given.end()))
    Fail("TENFUSE_CACHE_MB must be a whole number of mebibytes, got '{}'", given);
  return (int64_t{mebibytes} << 20) / kShards;
}

void MakePrivateFolders(const fs::path& folder) {
  if (mkdir(folder.c_str(), 0700) == 0 || errno != ENOENT || !folder.has_parent_path()) return;
  MakePrivateFolders(folder.parent_path());
  mkdir(folder.c_str(), 0700);
}

// Removes the entries that were used longest ago, and what killed writers left, but no other file.
void Trim(const fs::path& shard, int64_t most_bytes) {
  std::vector<std::tuple<int64_t, int64_t, fs::path>> entries;
  for (const fs::path& path : fs::directory_iterator(shard)) {
    struct stat status{};
    if ((path.extension() == kExtension || path.extension() == runtime::kDraftExtension) &&
        lstat(path.c_str(), &status) == 0) {
      entries.emplace_back(status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec,
                           status.st_size, path);
    }
  }
  std::ranges::sort(entries, std::greater());
  size_t count = 0;
  for (const auto& [time, bytes, path] : entries) {
    if (count < kMostEntriesInShard && bytes <= most_bytes) {
      ++count;
      most_bytes -= bytes;
    } else {
      unlink(path.c_str());
    }
  }
}

class Entry {
 public:
  // The file's name is only a hash. It holds the whole key, in which a checksum stands for weights.
  Entry(const fs::path& folder, const Program& program, const Settings& settings,
        const std::string& question) {
    runtime::Encoder key = EncodeProgram(program);
    key.Put(runtime::BuildOf(reinterpret_cast<const void*>(&Folder)));
    key.Put(settings);
    key.Put(question);
    const runtime::Checksum hash = key.document.Write(kEntryFormat, [](std::string_view) {});
    const std::string name = Join(hash, "", [](int byte) { return fmt::format("{:02x}", byte); });
    key_ = key.document.fields + name;
    path_ = folder / name.substr(0, 1) / (name + std::string(kExtension));
  }

  // An entry is code that will run, so nobody else may have been able to write it.
  template <typename Answer>
  std::optional<Answer> Read() const {
    try {
      const runtime::MappedFile file(path_, "");
      if (!file.IsOursAlone()) return {};
      const runtime::DocumentView document(file.contents(), kEntryFormat, "");
      runtime::Decoder decoder(document);
      if (decoder.Next<std::string>() != key_) return {};
      utimensat(AT_FDCWD, path_.c_str(), nullptr, 0);
      return decoder.Next<Answer>();
    } catch (const Error&) {
      return {};
    }
  }

  template <typename Answer>
  void Write(const Answer& answer, int64_t most_bytes) const {
    runtime::Encoder encoder;
    encoder.Put(key_);
    encoder.Put(answer);
    try {
      MakePrivateFolders(path_.parent_path());
      runtime::WriteAtomically(
          path_, runtime::Keeping::kPrivateAndDisposable,
          [&](const runtime::Sink& sink) { encoder.document.Write(kEntryFormat, sink); });
      Trim(path_.parent_path(), most_bytes);
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
      // A full or read-only disk only makes the next start slower.
    }
  }

 private:
  std::string key_;
  fs::path path_;
};

}  // namespace

template <typename Answer>
Answer ThroughCache(const Program& program, const Settings& settings, const std::string& question,
                    const std::function<Answer()>& make) {
  const fs::path folder = Folder();
  if (folder.empty() || Dump::IsAskedFor() || runtime::GuardsPages()) return make();
  const int64_t most_bytes = MostBytesInShard();
  const Entry entry(folder, program, settings, question);
  if (std::optional<Answer> found = entry.Read<Answer>()) return std::move(*found);
  Answer answer = make();
  entry.Write(answer, most_bytes);
  return answer;
}

template Generated ThroughCache(const Program&, const Settings&, const std::string&,
                                const std::function<Generated()>&);
template std::vector<hlir::Knobs> ThroughCache(const Program&, const Settings&, const std::string&,
                                               const std::function<std::vector<hlir::Knobs>()>&);

}  // namespace tenfuse
