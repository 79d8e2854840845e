// The stand-in driver's devices, contexts, streams, events and memory.
#include <bit>
#include <cstring>

#include "controls.h"
#include "devices.h"
#include "memory.h"

using namespace emulator;

namespace {

struct Event {
  Stream* stream = nullptr;
  size_t count = 0;
};

void* Pointer(CUdeviceptr address) { return std::bit_cast<void*>(address); }

// As with pinned memory, even the host's side is touched only when the copy runs.
CUresult Transfer(CUdeviceptr on_device, size_t bytes, CUstream stream,
                  const std::function<void()>& copy) {
  return Call([&] {
    Device::Current()[stream].Give([=] {
      Require(IsAllocated(Pointer(on_device), bytes), "a copy is out of range",
              CUDA_ERROR_ILLEGAL_ADDRESS);
      copy();
    });
  });
}

void Wait(Stream& stream) {
  Require(!stream.is_capturing, "a capturing stream cannot be waited for",
          CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  stream.Finish();
}

}  // namespace

CUresult cuInit(unsigned) {
  return Call([] {
    Require(controls.has_no_device == 0, "no CUDA-capable device is detected",
            CUDA_ERROR_NO_DEVICE);
  });
}

CUresult cuGetErrorString(CUresult, const char** text) {
  *text = LastReason().c_str();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int number) {
  return Call([&] { *device = Device::Get(number).number; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const int architecture = kArchitectures.at(device);
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? architecture / 10
                                                                     : architecture % 10;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return Call([&] { *context = reinterpret_cast<CUcontext>(&Device::Get(device)); });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return Call([&] { *device = Device::Current().number; });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return Call([&] { ContextStack().push_back(reinterpret_cast<Device*>(context)); });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return Call([&] {
    *context = reinterpret_cast<CUcontext>(&Device::Current());
    ContextStack().pop_back();
  });
}

CUresult cuCtxSynchronize() {
  return Call([] {
    ++controls.waits;
    for (auto& [handle, stream] : Device::Current().streams) Wait(stream);
  });
}

CUresult cuStreamCreate(CUstream* handle, unsigned) {
  return Call([&] {
    *handle = reinterpret_cast<CUstream>(new char);
    Device::Current().streams[*handle].device = Device::Current().number;
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return Call([&] {
    ++controls.waits;
    Wait(Device::Current()[stream]);
  });
}

// A capture here only forbids what a real one forbids. Its work stays in the stream.
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return Call([&] { Device::Current()[stream].is_capturing = true; });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph*) {
  return Call([&] { Device::Current()[stream].is_capturing = false; });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return Call([&] {
    *status = Device::Current()[stream].is_capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                     : CU_STREAM_CAPTURE_STATUS_NONE;
  });
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  return Call([&] { *event = reinterpret_cast<CUevent>(new Event{&Device::Current()[nullptr]}); });
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  return Call([&] {
    Stream& stream = Device::Current()[handle];
    *reinterpret_cast<Event*>(event) = {&stream, stream.given};
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent handle, unsigned) {
  return Call([&] {
    Device::Current()[stream].Give(
        [event = *reinterpret_cast<Event*>(handle)] { event.stream->RunUntil(event.count); });
  });
}

CUresult cuEventDestroy(CUevent event) {
  delete reinterpret_cast<Event*>(event);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return Call([&] {
    Require(properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
                properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE,
            "the pool is not of device memory");
    *pool = reinterpret_cast<CUmemoryPool>(&Device::Get(properties->location.id));
  });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute attribute, void*) {
  return Call([&] {
    Require(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, "the attribute is not emulated");
  });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  return Call([&] {
    const int device = reinterpret_cast<Device*>(pool)->number;
    Require(Device::Current()[stream].device == device && bytes > 0, "the allocation is invalid");
    *address = reinterpret_cast<CUdeviceptr>(AllocateOnDevice(bytes, device));
    Require(*address != 0, "out of memory", CUDA_ERROR_OUT_OF_MEMORY);
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return Call([&] {
    Device::Current()[stream].Give(
        [=] { Require(FreeOnDevice(Pointer(address)), "memory is freed twice"); });
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t bytes, CUstream stream) {
  return Transfer(to, bytes, stream, [=] { std::memset(Pointer(to), byte, bytes); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  ++controls.copies;
  return Transfer(to, bytes, stream, [=] { std::memcpy(Pointer(to), from, bytes); });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  ++controls.copies;
  return Transfer(from, bytes, stream, [=] { std::memcpy(to, Pointer(from), bytes); });
}
