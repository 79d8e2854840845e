#include "runtime/cpu/announcement.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>

#include "support/text.h"

struct JitDescriptor {
  uint32_t version = 1;
  uint32_t action = 0;
  tenfuse::runtime::Announcement::Entry* changed = nullptr;
  tenfuse::runtime::Announcement::Entry* first = nullptr;
};

// A debugger looks for these names in each library, and stops in the function.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
[[gnu::visibility("protected")]] constinit JitDescriptor __jit_debug_descriptor;
[[gnu::visibility("protected"), gnu::noinline]] void __jit_debug_register_code() {
  asm volatile("" ::: "memory");
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace tenfuse::runtime {
namespace {

enum Action : uint8_t { kRegister = 1, kUnregister };

std::mutex& ListMutex() {
  static std::mutex mutex;
  const auto unlock = [] { mutex.unlock(); };
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { mutex.lock(); }, unlock, unlock);
  return mutex;
}

void TellDebugger(Action action, Announcement::Entry* entry) {
  __jit_debug_descriptor.action = action;
  __jit_debug_descriptor.changed = entry;
  __jit_debug_register_code();
}

// perf sets the first variable for the command that it records.
void TellPerf(std::span<const CodeSymbol> functions) {
  if (!std::getenv("PERF_BUILDID_DIR") && !std::getenv("TENFUSE_PERF_MAP")) return;
  const int file = open(fmt::format("/tmp/perf-{}.map", getpid()).c_str(),
                        O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (file < 0) return;
  const std::string lines = Join(functions, "", [](const CodeSymbol& each) {
    return fmt::format("{:x} {:x} {}\n", reinterpret_cast<uintptr_t>(each.address), each.bytes,
                       each.name);
  });
  std::ignore = write(file, lines.data(), lines.size());
  close(file);
}

}  // namespace

Announcement::Announcement(std::string object, std::span<const CodeSymbol> functions)
    : object_(std::move(object)) {
  TellPerf(functions);
  const std::scoped_lock lock(ListMutex());
  entry_ = {__jit_debug_descriptor.first, nullptr, object_.data(), object_.size()};
  if (entry_.next) entry_.next->previous = &entry_;
  __jit_debug_descriptor.first = &entry_;
  TellDebugger(kRegister, &entry_);
}

Announcement::~Announcement() {
  const std::scoped_lock lock(ListMutex());
  (entry_.previous ? entry_.previous->next : __jit_debug_descriptor.first) = entry_.next;
  if (entry_.next) entry_.next->previous = entry_.previous;
  TellDebugger(kUnregister, &entry_);
}

}  // namespace tenfuse::runtime
