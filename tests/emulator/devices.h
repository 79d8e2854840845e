#pragma once

#include <cuda.h>

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <string>

// The state behind the stand-in driver. Work runs as late as the driver's rules allow, which is
// when something waits for it, so a missing wait or a wrong stream gives wrong results.
namespace emulator {

inline constexpr std::array kArchitectures = {90, 90, 80};

// Ends a call with this result.
struct Refusal {
  CUresult result;
  std::string reason;
};
void Require(bool holds, const std::string& reason, CUresult result = CUDA_ERROR_INVALID_VALUE);

struct Stream {
  int device = 0;
  bool is_capturing = false;
  std::deque<std::function<void()>> waiting;
  size_t given = 0;

  void Give(std::function<void()> work);
  // Until `count` pieces of work have run. A fault throws a Refusal.
  void RunUntil(size_t count);
  void Finish() { RunUntil(given); }
};

struct Device {
  int number = 0;
  // None of them waits for the default stream, as if each were non-blocking.
  std::map<CUstream, Stream> streams;

  static Device& Get(int number);
  // That of the thread's context.
  static Device& Current();
  Stream& operator[](CUstream handle);
};

std::vector<Device*>& ContextStack();

// Runs the body of a driver function, one at a time.
CUresult Call(const std::function<void()>& body);
const std::string& LastReason();

}  // namespace emulator
