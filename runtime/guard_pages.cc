#include "runtime/guard_pages.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <string>

namespace tenfuse::runtime {
namespace {

constexpr int64_t kPage = 4096;

const std::string& Side() {
  static const char* const value = std::getenv("TENFUSE_GUARD_PAGES");
  static const std::string side = value ? value : "";
  return side;
}

int64_t WholePages(int64_t bytes) { return (bytes + kPage - 1) & -kPage; }
int64_t Offset(int64_t bytes) { return kPage + (Side() == "end" ? WholePages(bytes) - bytes : 0); }

}  // namespace

bool GuardsPages() {
  static const bool guards = Side() == "start" || Side() == "end";
  return guards;
}

char* MapGuarded(int64_t bytes) {
  const int64_t inside = WholePages(bytes);
  void* mapped = mmap(nullptr, inside + 2 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  char* data = static_cast<char*>(mapped) + Offset(bytes);
  if (mprotect(static_cast<char*>(mapped) + kPage, inside, PROT_READ | PROT_WRITE) != 0) {
    UnmapGuarded(data, bytes);
    return nullptr;
  }
  std::memset(data, 0xff, bytes);  // NaN, so that reading what was never written shows too.
  return data;
}

void UnmapGuarded(char* data, int64_t bytes) {
  munmap(data - Offset(bytes), WholePages(bytes) + 2 * kPage);
}

}  // namespace tenfuse::runtime
