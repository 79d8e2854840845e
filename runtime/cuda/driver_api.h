#pragma once

#include <cstddef>
#include <cstdint>

// The part of cuda.h that we use, so that building needs no toolkit.
// tests/emulator/declarations.cc checks it against the real header.
namespace tenfuse::runtime::cuda {

// A context, module, function, stream, event, pool, graph or node.
using Handle = void*;

inline constexpr int kOutOfMemory = 2;
inline constexpr int kInvalidContext = 201;
inline constexpr int kNoBinaryForGpu = 209;
inline constexpr int kCapabilityMajor = 75;
inline constexpr int kCapabilityMinor = 76;
inline constexpr int kPoolReleaseThreshold = 4;
inline constexpr int kNotCapturing = 0;
inline constexpr unsigned kEventWithoutTiming = 2;

struct PoolProperties {
  int allocation_type = 1;  // Pinned.
  int handle_types = 0;
  int location_type = 1;  // A device.
  int device = 0;
  uint64_t unused[9] = {};
};

struct KernelNode {
  Handle function = nullptr;
  unsigned grid[3] = {1, 1, 1};
  unsigned block[3] = {1, 1, 1};
  unsigned shared_bytes = 0;
  void** arguments = nullptr;
  void** extra = nullptr;
  Handle kernel = nullptr;
  Handle context = nullptr;
};

// The name, the version that cuda.h gives it, and the parameters. Each returns 0 for success.
#define TENFUSE_DRIVER_FUNCTIONS(X)                                                         \
  X(cuInit, "", unsigned)                                                                   \
  X(cuGetErrorString, "", int, const char**)                                                \
  X(cuDeviceGet, "", int*, int)                                                             \
  X(cuDeviceGetAttribute, "", int*, int, int)                                               \
  X(cuDevicePrimaryCtxRetain, "", Handle*, int)                                             \
  X(cuCtxGetDevice, "", int*)                                                               \
  X(cuCtxPushCurrent, "_v2", Handle)                                                        \
  X(cuCtxPopCurrent, "_v2", Handle*)                                                        \
  X(cuCtxSynchronize, "")                                                                   \
  X(cuModuleLoadData, "", Handle*, const void*)                                             \
  X(cuModuleGetFunction, "", Handle*, Handle, const char*)                                  \
  X(cuModuleUnload, "", Handle)                                                             \
  X(cuMemPoolCreate, "", Handle*, const PoolProperties*)                                    \
  X(cuMemPoolSetAttribute, "", Handle, int, void*)                                          \
  X(cuMemAllocFromPoolAsync, "", void**, size_t, Handle, Handle)                            \
  X(cuMemFreeAsync, "", void*, Handle)                                                      \
  X(cuMemsetD8Async, "", void*, unsigned char, size_t, Handle)                              \
  X(cuMemcpyHtoDAsync, "_v2", void*, const void*, size_t, Handle)                           \
  X(cuMemcpyDtoHAsync, "_v2", void*, void*, size_t, Handle)                                 \
  X(cuLaunchKernel, "", Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Handle, void**, void**)                                                       \
  X(cuStreamSynchronize, "", Handle)                                                        \
  X(cuStreamIsCapturing, "", Handle, int*)                                                  \
  X(cuStreamWaitEvent, "", Handle, Handle, unsigned)                                        \
  X(cuEventCreate, "", Handle*, unsigned)                                                   \
  X(cuEventRecord, "", Handle, Handle)                                                      \
  X(cuEventDestroy, "_v2", Handle)                                                          \
  X(cuGraphCreate, "", Handle*, unsigned)                                                   \
  X(cuGraphAddKernelNode, "_v2", Handle*, Handle, const Handle*, size_t, const KernelNode*) \
  X(cuGraphInstantiateWithFlags, "", Handle*, Handle, unsigned long long)                   \
  X(cuGraphExecKernelNodeSetParams, "_v2", Handle, Handle, const KernelNode*)               \
  X(cuGraphLaunch, "", Handle, Handle)                                                      \
  X(cuGraphExecDestroy, "", Handle)                                                         \
  X(cuGraphDestroy, "", Handle)

}  // namespace tenfuse::runtime::cuda
