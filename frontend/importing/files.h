#pragma once

#include <tenfuse/dtype.h>

#include <filesystem>
#include <string_view>

namespace tenfuse::importing {

// A file's contents, which take memory only while they are being read.
class MappedFile {
 public:
  // Throws if it is missing, is no regular file, or is a Git LFS pointer. `role` names it then.
  MappedFile(const std::filesystem::path& path, std::string_view role);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view contents() const { return contents_; }
  // Gives back the pages that were read, if that was enough bytes. The contents stay valid.
  void Release(int64_t bytes_read) const;

 private:
  std::string_view contents_;
};

void RefuseLfsPointer(std::string_view contents, std::string_view subject);
void RequireValidElements(DType dtype, std::string_view bytes);

}  // namespace tenfuse::importing
