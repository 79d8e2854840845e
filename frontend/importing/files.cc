#include "frontend/importing/files.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <memory>

#include "support/check.h"

namespace tenfuse::importing {

MappedFile::MappedFile(const std::filesystem::path& path, std::string_view role) {
  const std::string subject = fmt::format("{} '{}'", role, path.string());
  std::error_code error;
  if (!std::filesystem::exists(path, error) && !error) Fail("{} is missing", subject);
  const size_t bytes = std::filesystem::file_size(path, error);
  if (error) Fail("{} cannot be read: {}", subject, error.message());
  if (bytes == 0) return;
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) Fail("{} cannot be read: {}", subject, std::strerror(errno));
  std::array<char, 32> head{};
  RefuseLfsPointer({head.data(), std::fread(head.data(), 1, head.size(), file.get())}, subject);
  void* data = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0);
  if (data == MAP_FAILED) Fail("{} cannot be read: {}", subject, std::strerror(errno));
  contents_ = {static_cast<const char*>(data), bytes};
}

MappedFile::~MappedFile() {
  if (!contents_.empty()) munmap(const_cast<char*>(contents_.data()), contents_.size());
}

void MappedFile::Release(int64_t bytes_read) const {
  constexpr int64_t kWorthReleasing = 1 << 16;
  if (bytes_read < kWorthReleasing) return;
  madvise(const_cast<char*>(contents_.data()), contents_.size(), MADV_DONTNEED);
}

void RefuseLfsPointer(std::string_view contents, std::string_view subject) {
  if (contents.starts_with("version https://git-lfs"))
    Fail("{} is a Git LFS pointer; fetch the file itself with `git lfs pull`", subject);
}

void RequireValidElements(DType dtype, std::string_view bytes) {
  if (dtype == Bool() && std::ranges::any_of(bytes, [](char byte) { return (byte & ~1) != 0; }))
    Fail("a bool must be 0 or 1");
}

}  // namespace tenfuse::importing
