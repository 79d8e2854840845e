#pragma once

#include <cstddef>

// Device memory, which is host memory whose exact bounds are known.
namespace emulator {

// Every byte is 0xff, which as any float is a NaN. Null if the device is too small.
void* AllocateOnDevice(size_t bytes, int device);
// False if it is not the start of an allocation.
bool FreeOnDevice(void* data);
size_t CountAllocations();

// The device whose work is running, and whether it may access these bytes.
void SetRunningDevice(int device);
bool IsAllocated(const void* data, size_t bytes);

}  // namespace emulator
