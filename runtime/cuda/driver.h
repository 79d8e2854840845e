#pragma once

#include <memory>

#include "runtime/cuda/driver_api.h"
#include "runtime/shared_library.h"

namespace tenfuse::runtime::cuda {

// Throws an Error with the driver's description, unless the result is success.
void Succeed(int result, const char* function);

template <typename... Parameters>
struct Entry {
  const char* name;
  int (*unchecked)(Parameters...);

  void operator()(Parameters... arguments) const { Succeed(unchecked(arguments...), name); }
};

struct Driver {
  SharedLibrary library{
      "the NVIDIA driver, for CUDA 12 or later", "TENFUSE_CUDA_DRIVER", {"libcuda.so.1"}};
#define TENFUSE_DECLARE(name, version, ...) \
  Entry<__VA_ARGS__> name{#name, library.Find<int(__VA_ARGS__)>(#name version)};
  TENFUSE_DRIVER_FUNCTIONS(TENFUSE_DECLARE)
#undef TENFUSE_DECLARE
};

// Loaded and initialised on first use.
const Driver& TheDriver();

// Destroys a driver object. At exit the driver may be gone already, so results are ignored.
using Owned = std::unique_ptr<void, int (*)(Handle)>;

// The device of the thread's current context, or else 0.
int CurrentDevice();
// 90 for sm_90.
int ArchitectureOf(int device);

// What is kept for each device in use, until the process ends.
struct Device {
  int number;
  Handle context;
  Handle pool;

  static const Device& Get(int number);
};

// Makes the device's primary context current, and then puts back the caller's.
class InContext {
 public:
  explicit InContext(const Device& device);
  ~InContext();
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;

  int result() const { return result_; }

 private:
  int result_;
};

}  // namespace tenfuse::runtime::cuda
