#pragma once

#include <tenfuse/tensor.h>

struct CUstream_st;

// Devices are numbered as CUDA numbers them, and are used through their primary contexts.
namespace tenfuse {

// A cudaStream_t or CUstream. Null is the legacy default stream.
struct Stream {
  CUstream_st* handle = nullptr;
};

// Both return once the copy is complete. A tensor that tenfuse puts on a device is freed in the
// order of the stream that made it, as with cudaMallocAsync, so that stream must outlive it.
Tensor ToDevice(const Tensor& tensor, int device = 0, Stream stream = {});
// The tensor is row-major.
Tensor ToHost(const Tensor& tensor, Stream stream = {});

// Waits for one stream, or for all of the device's.
void Synchronize(int device, Stream stream);
void Synchronize(int device);
// What `later` is given from now on waits for what `earlier` has been given. The caller does not.
void OrderStreams(int device, Stream earlier, Stream later);

}  // namespace tenfuse
