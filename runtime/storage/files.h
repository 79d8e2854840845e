#pragma once

#include <tenfuse/dtype.h>

#include <filesystem>
#include <functional>
#include <string_view>

namespace tenfuse::runtime {

// A file's contents, which take memory only while they are being read.
class MappedFile {
 public:
  // Throws if it is missing, is no regular file, or is a Git LFS pointer. `role` names it then.
  MappedFile(const std::filesystem::path& path, std::string_view role);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view contents() const { return contents_; }
  // Whether this user owns it, and no other may write to it.
  bool IsOursAlone() const { return is_ours_alone_; }
  // Gives back the pages that were read, if that was enough bytes. The contents stay valid.
  void Release(int64_t bytes_read) const;

 private:
  std::string_view contents_;
  bool is_ours_alone_ = false;
};

using Sink = std::function<void(std::string_view)>;

// What the system is to keep of a file: all of it through a power cut, or less for a cache's sake.
enum class Keeping : uint8_t { kDurable, kPrivateAndDisposable };

// Of a file that is still being written.
inline constexpr std::string_view kDraftExtension = ".tenfuse-draft";

// The path holds its old contents or all the new ones at any time, and keeps its permissions.
void WriteAtomically(const std::filesystem::path& path, Keeping keeping,
                     const std::function<void(const Sink&)>& write);

void RefuseLfsPointer(std::string_view contents, std::string_view subject);
void RequireValidElements(DType dtype, std::string_view bytes);

}  // namespace tenfuse::runtime
