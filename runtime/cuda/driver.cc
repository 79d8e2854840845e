#include "runtime/cuda/driver.h"

#include <map>
#include <mutex>

#include "runtime/memory.h"
#include "support/check.h"

namespace tenfuse::runtime::cuda {
namespace {

const Driver& Loaded() {
  static const Driver driver;
  return driver;
}

std::string Describe(int result) {
  const char* text = nullptr;
  Loaded().cuGetErrorString.unchecked(result, &text);
  return fmt::format("{} (CUresult {})", text ? text : "unknown error", result);
}

int DeviceHandle(int number) {
  int device = 0;
  const int result = TheDriver().cuDeviceGet.unchecked(&device, number);
  if (result != 0) Fail("there is no CUDA device {}: {}", number, Describe(result));
  return device;
}

Device Open(int number) {
  const Driver& driver = TheDriver();
  Device device{number, nullptr, nullptr};
  driver.cuDevicePrimaryCtxRetain(&device.context, DeviceHandle(number));
  const InContext current(device);
  // A pool of our own, so that its threshold changes nothing for other libraries.
  const PoolProperties properties{.device = number};
  driver.cuMemPoolCreate(&device.pool, &properties);
  uint64_t threshold = kMaxCachedBytes;
  driver.cuMemPoolSetAttribute(device.pool, kPoolReleaseThreshold, &threshold);
  return device;
}

}  // namespace

void Succeed(int result, const char* function) {
  if (result != 0) Fail("CUDA: {} failed: {}", function, Describe(result));
}

const Driver& TheDriver() {
  static const int result = Loaded().cuInit.unchecked(0);
  if (result != 0) Fail("CUDA needs a usable GPU, but the driver says: {}", Describe(result));
  return Loaded();
}

int CurrentDevice() {
  int device = 0;
  const int result = TheDriver().cuCtxGetDevice.unchecked(&device);
  if (result == kInvalidContext) return 0;
  Succeed(result, "cuCtxGetDevice");
  int number = 0;
  while (DeviceHandle(number) != device) ++number;
  return number;
}

int ArchitectureOf(int device) {
  int major = 0;
  int minor = 0;
  TheDriver().cuDeviceGetAttribute(&major, kCapabilityMajor, DeviceHandle(device));
  TheDriver().cuDeviceGetAttribute(&minor, kCapabilityMinor, DeviceHandle(device));
  return 10 * major + minor;
}

const Device& Device::Get(int number) {
  static std::mutex mutex;
  static auto* const devices = new std::map<int, Device>;
  const std::scoped_lock lock(mutex);
  const auto found = devices->find(number);
  return found != devices->end() ? found->second
                                 : devices->emplace(number, Open(number)).first->second;
}

InContext::InContext(const Device& device)
    : result_(Loaded().cuCtxPushCurrent.unchecked(device.context)) {}

InContext::~InContext() {
  Handle popped = nullptr;
  if (result_ == 0) Loaded().cuCtxPopCurrent.unchecked(&popped);
}

}  // namespace tenfuse::runtime::cuda
