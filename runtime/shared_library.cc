#include "runtime/shared_library.h"

#include <dlfcn.h>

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

}  // namespace tenfuse::runtime
