#pragma once

#include <list>

#include "runtime/cpu/announcement.h"
#include "runtime/plan.h"

namespace tenfuse::runtime {

// Runs tasks [begin, end), and returns false after filling in `failure`. Every address and size
// comes through the arguments, so the code can be moved and shared. Exports depend on this type.
using KernelFunction = bool (*)(void* const* buffers, const int64_t* sizes, int64_t begin,
                                int64_t end, char* scratch, Failure* failure);

// Object files, linked in executable memory. They hold code and constant data, and call libm.
class LoadedCode {
 public:
  // Throws if this processor cannot run it.
  explicit LoadedCode(const CpuCode& code);

  KernelFunction function(size_t number) const { return functions_[number]; }

 private:
  std::shared_ptr<char> memory_;
  std::vector<KernelFunction> functions_;
  std::list<Announcement> announcements_;
};

}  // namespace tenfuse::runtime
