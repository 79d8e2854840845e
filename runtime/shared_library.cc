#include "runtime/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>

#include "support/check.h"
#include "support/text.h"

namespace tenfuse::runtime {

SharedLibrary::SharedLibrary(std::string what, const char* variable, std::vector<std::string> files)
    : what_(std::move(what)) {
  if (const char* given = std::getenv(variable); given && *given) files = {given};
  std::vector<std::string> reasons;
  for (const std::string& file : files) {
    handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_) return;
    reasons.emplace_back(dlerror());
  }
  Fail("CUDA needs {}. It could not be loaded ({}). {} can give its path", what_,
       Join(reasons, "; "), variable);
}

void* SharedLibrary::Address(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (!address) Fail("CUDA needs {}. The one found is too old: it lacks {}", what_, symbol);
  return address;
}

// Its headers place each segment, and its notes hold the linker's hash of it.
std::string BuildOf(const void* address) {
  Dl_info library{};
  dladdr(address, &library);
  const char* base = static_cast<const char*>(library.dli_fbase);
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(base);
  std::string build(base + header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  for (const Elf64_Phdr& segment :
       std::span(reinterpret_cast<const Elf64_Phdr*>(base + header.e_phoff), header.e_phnum)) {
    if (segment.p_type == PT_NOTE) build.append(base + segment.p_vaddr, segment.p_filesz);
  }
  return build;
}

}  // namespace tenfuse::runtime
