#include "accesses.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <set>
#include <span>
#include <tuple>
#include <vector>

#include "controls.h"
#include "memory.h"
#include "threads.h"

namespace emulator {
namespace {

constexpr int kNobody = -1;
constexpr int kSeveral = -2;

// Who has touched one byte of shared memory since the last barrier.
struct History {
  bool is_set = false;
  int barrier = 0;
  int writer = kNobody;
  int reader = kNobody;
};

std::span<char> shared;
std::vector<History> histories;
int barriers = 0;

// A warp makes one request when its threads come to the same instruction for the same time.
std::map<std::pair<unsigned, const void*>, int> visits;
std::map<std::tuple<bool, unsigned, const void*, int>, std::set<uintptr_t>> requests;

void CheckShared(size_t offset, size_t bytes, bool write) {
  const int me = static_cast<int>(ThreadNumber());
  const auto is_other = [&](int thread) { return thread != kNobody && thread != me; };
  for (History& history : std::span(histories).subspan(offset, bytes)) {
    if (history.barrier != barriers) history = {history.is_set, barriers};
    if (is_other(history.writer) || (write && is_other(history.reader)))
      Fault("a race in shared memory");
    if (!write && !history.is_set)
      Fault("a race in shared memory, which is read before it is written");
    history.is_set = true;
    (write ? history.writer : history.reader) = write || !is_other(history.reader) ? me : kSeveral;
  }
}

void Access(const void* address, size_t bytes, bool write, const void* instruction) {
  if (IsOnStack(address)) return;
  const auto first = reinterpret_cast<uintptr_t>(address);
  const uintptr_t offset = first - reinterpret_cast<uintptr_t>(shared.data());
  const bool is_shared = offset < shared.size() && offset + bytes <= shared.size();
  if (is_shared) {
    CheckShared(offset, bytes, write);
  } else if (!IsAllocated(address, bytes)) {
    Fault(fmt::format("a {} of {} bytes is out of range", write ? "store" : "load", bytes));
  }
  if (controls.measure == 0) return;
  auto& request = requests[{is_shared, ThreadNumber() / kWarp, instruction,
                            visits[{ThreadNumber(), instruction}]++}];
  for (size_t i = 0; i < bytes; ++i) request.insert(first + i);
}

std::set<uintptr_t> Units(const std::set<uintptr_t>& bytes, uintptr_t unit) {
  std::set<uintptr_t> units;
  for (const uintptr_t byte : bytes) units.insert(byte / unit);
  return units;
}

}  // namespace

void BeginBlock(const Kernel::Entry& kernel) {
  shared = {kernel.shared_begin, kernel.shared_end};
  std::ranges::fill(shared, '\xff');
  histories.assign(shared.size(), {});
}

void PassBarrier() { ++barriers; }

void EndBlock() {
  constexpr int64_t kSector = 32;
  constexpr int64_t kBanks = 32;
  for (const auto& [key, bytes] : requests) {
    if (std::get<0>(key)) {
      const std::set<uintptr_t> words = Units(bytes, 4);
      std::array<int64_t, kBanks> depths{};
      for (const uintptr_t word : words) ++depths[word % kBanks];
      controls.bank_conflicts +=
          std::ranges::max(depths) - (std::ssize(words) + kBanks - 1) / kBanks;
      ++controls.shared_requests;
    } else {
      controls.bytes_used += std::ssize(bytes);
      controls.bytes_moved += kSector * std::ssize(Units(bytes, kSector));
      ++controls.global_requests;
    }
  }
  requests.clear();
  visits.clear();
}

// NOLINTBEGIN(bugprone-reserved-identifier): the compiler's instrumentation calls these names.
extern "C" {

void __tsan_init() {}
void __tsan_read_range(const void* at, size_t bytes) {
  Access(at, bytes, false, __builtin_return_address(0));
}
void __tsan_write_range(const void* at, size_t bytes) {
  Access(at, bytes, true, __builtin_return_address(0));
}
#define HOOKS(bytes)                                       \
  void __tsan_read##bytes(const void* at) {                \
    Access(at, bytes, false, __builtin_return_address(0)); \
  }                                                        \
  void __tsan_write##bytes(const void* at) { Access(at, bytes, true, __builtin_return_address(0)); }
HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)

void __ubsan_handle_out_of_bounds() { Fault("an array's index is out of range"); }
void __ubsan_handle_type_mismatch_v1() { Fault("an access is misaligned"); }
void __ubsan_handle_add_overflow() { Fault("an addition overflows"); }
void __ubsan_handle_sub_overflow() { Fault("a subtraction overflows"); }
void __ubsan_handle_mul_overflow() { Fault("a multiplication overflows"); }
void __ubsan_handle_negate_overflow() { Fault("a negation overflows"); }
void __ubsan_handle_divrem_overflow() { Fault("a division is undefined"); }
void __ubsan_handle_shift_out_of_bounds() { Fault("a shift is undefined"); }
void __ubsan_handle_float_cast_overflow() { Fault("a conversion is undefined"); }

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace emulator
