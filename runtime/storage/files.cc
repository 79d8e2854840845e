#include "runtime/storage/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <memory>
#include <random>

#include "support/check.h"

namespace tenfuse::runtime {

MappedFile::MappedFile(const std::filesystem::path& path, std::string_view role) {
  const std::string subject = fmt::format("{} '{}'", role, path.string());
  std::error_code error;
  if (!std::filesystem::exists(path, error) && !error) Fail("{} is missing", subject);
  const bool is_empty = std::filesystem::file_size(path, error) == 0;
  if (error) Fail("{} cannot be read: {}", subject, error.message());
  if (is_empty) return;
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  // The path may have been given to another file meanwhile.
  struct stat status{};
  if (!file || fstat(fileno(file.get()), &status) != 0)
    Fail("{} cannot be read: {}", subject, std::strerror(errno));
  is_ours_alone_ = status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  const size_t bytes = status.st_size;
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

void WriteAtomically(const std::filesystem::path& path, Keeping keeping,
                     const std::function<void(const Sink&)>& write) {
  const auto require = [&](bool succeeded) {
    if (!succeeded) Fail("'{}' cannot be written: {}", path.string(), std::strerror(errno));
  };
  const bool durable = keeping == Keeping::kDurable;
  struct stat old{};
  const bool replaces = durable && stat(path.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode))
    Fail("'{}' cannot be written: it is not a regular file", path.string());
  require(!replaces || access(path.c_str(), W_OK) == 0);
  std::error_code error;
  const std::filesystem::path place = replaces ? std::filesystem::canonical(path, error) : path;
  const std::filesystem::path draft =
      place.parent_path() / fmt::format(".{:08x}{}", std::random_device()(), kDraftExtension);
  const int descriptor = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                              durable && !replaces ? 0666 : 0600);
  require(descriptor >= 0);
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fdopen(descriptor, "wb"), std::fclose);
  try {
    require(file != nullptr);
    write([&](std::string_view bytes) {
      require(std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size());
    });
    require(std::fflush(file.get()) == 0);
    if (replaces) fchmod(descriptor, old.st_mode);
    require(!durable || fsync(descriptor) == 0);
    require(std::rename(draft.c_str(), place.c_str()) == 0);
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
}

void RefuseLfsPointer(std::string_view contents, std::string_view subject) {
  if (contents.starts_with("version https://git-lfs"))
    Fail("{} is a Git LFS pointer; fetch the file itself with `git lfs pull`", subject);
}

void RequireValidElements(DType dtype, std::string_view bytes) {
  if (dtype == Bool() && std::ranges::any_of(bytes, [](char byte) { return (byte & ~1) != 0; }))
    Fail("a bool must be 0 or 1");
}

}  // namespace tenfuse::runtime
