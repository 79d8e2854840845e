#include "devices.h"

#include <mutex>

#include "controls.h"
#include "memory.h"

namespace emulator {
namespace {

thread_local std::string last_reason;

}  // namespace

Controls controls;

void Require(bool holds, const std::string& reason, CUresult result) {
  if (!holds) throw Refusal{result, reason};  // NOLINT(bugprone-std-exception-baseclass)
}

void Stream::Give(std::function<void()> work) {
  waiting.push_back(std::move(work));
  ++given;
}

void Stream::RunUntil(size_t count) {
  while (given - waiting.size() < count) {
    const std::function<void()> work = std::move(waiting.front());
    waiting.pop_front();
    SetRunningDevice(device);
    try {
      work();
    } catch (const Refusal&) {
      // A real fault ends the context. Here it drops the stream's work, so that tests can go on.
      waiting.clear();
      throw;
    }
  }
}

Device& Device::Get(int number) {
  static auto* const devices = new std::array<Device, kArchitectures.size()>;
  Require(number >= 0 && number < std::ssize(*devices), "invalid device ordinal",
          CUDA_ERROR_INVALID_DEVICE);
  Device& device = (*devices)[number];
  device.number = device.streams[nullptr].device = number;
  return device;
}

Device& Device::Current() {
  Require(!ContextStack().empty(), "no context is current", CUDA_ERROR_INVALID_CONTEXT);
  return *ContextStack().back();
}

Stream& Device::operator[](CUstream handle) {
  if (handle == CU_STREAM_LEGACY) handle = nullptr;
  Require(streams.contains(handle), "the stream is not of this context", CUDA_ERROR_INVALID_HANDLE);
  return streams[handle];
}

std::vector<Device*>& ContextStack() {
  thread_local auto* const stack = new std::vector<Device*>;
  return *stack;
}

CUresult Call(const std::function<void()>& body) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  CUresult result = CUDA_SUCCESS;
  try {
    body();
  } catch (const Refusal& refusal) {
    last_reason = refusal.reason;
    result = refusal.result;
  } catch (const std::exception& error) {
    last_reason = error.what();
    result = CUDA_ERROR_UNKNOWN;
  }
  controls.allocations = static_cast<int64_t>(CountAllocations());
  return result;
}

const std::string& LastReason() { return last_reason; }

}  // namespace emulator
