#include "memory.h"

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>

namespace emulator {
namespace {

constexpr size_t kAlignment = 256;
constexpr size_t kCapacity = size_t{8} << 30;

struct Allocation {
  size_t bytes;
  int device;
};

// Never destroyed: tensors may be freed during exit.
std::map<uintptr_t, Allocation>& Allocations() {
  static auto* const allocations = new std::map<uintptr_t, Allocation>;
  return *allocations;
}

int running_device = 0;

}  // namespace

void* AllocateOnDevice(size_t bytes, int device) {
  // A gap after each, so that a small overrun cannot land in a neighbour.
  void* data = bytes > kCapacity
                   ? nullptr
                   : std::aligned_alloc(kAlignment, (bytes / kAlignment + 2) * kAlignment);
  if (!data) return nullptr;
  Allocations()[reinterpret_cast<uintptr_t>(data)] = {bytes, device};
  return std::memset(data, 0xff, bytes);
}

bool FreeOnDevice(void* data) {
  if (Allocations().erase(reinterpret_cast<uintptr_t>(data)) == 0) return false;
  std::free(data);
  return true;
}

size_t CountAllocations() { return Allocations().size(); }

void SetRunningDevice(int device) { running_device = device; }

bool IsAllocated(const void* data, size_t bytes) {
  const auto address = reinterpret_cast<uintptr_t>(data);
  auto found = Allocations().upper_bound(address);
  if (found == Allocations().begin()) return false;
  const auto& [begin, allocation] = *--found;
  return allocation.device == running_device && address - begin + bytes <= allocation.bytes;
}

}  // namespace emulator
