#include "runtime/cuda/queue.h"

#include <utility>

#include "support/check.h"

namespace tenfuse::runtime::cuda {

Queue::Queue(int device, Stream stream)
    : device_(Device::Get(device)), current_(device_), stream_(stream.handle) {
  Succeed(current_.result(), "cuCtxPushCurrent");
}

Queue::~Queue() {
  if (TouchesHost()) TheDriver().cuStreamSynchronize.unchecked(stream_);
}

bool Queue::IsCapturing() const {
  int status = kNotCapturing;
  TheDriver().cuStreamIsCapturing(stream_, &status);
  return status != kNotCapturing;
}

void Queue::RequireNoCapture() const {
  if (IsCapturing()) {
    Fail(
        "a call cannot be captured in a CUDA graph if it has to wait: if it is the executable's "
        "first, "
        "takes host arrays, or checks indices or divisors");
  }
}

Tensor Queue::Empty(DType dtype, Tensor::Dims shape) const {
  const int64_t bytes = Tensor::View(dtype, static_cast<void*>(nullptr), shape).bytes();
  void* data = nullptr;
  const auto& allocate = TheDriver().cuMemAllocFromPoolAsync;
  const int result = allocate.unchecked(&data, std::max<int64_t>(bytes, 1), device_.pool, stream_);
  if (result == kOutOfMemory) Fail("cannot allocate {} bytes on CUDA device {}", bytes, device());
  Succeed(result, allocate.name);
  std::shared_ptr<void> owner(data, [device = &device_, stream = stream_](void* each) {
    const InContext current(*device);
    TheDriver().cuMemFreeAsync.unchecked(each, stream);
  });
  return Tensor::View(dtype, data, std::move(shape)).OnDevice(device()).OwnedBy(std::move(owner));
}

Tensor Queue::Upload(const Tensor& host) {
  RequireNoCapture();
  const Tensor& source =
      transfers_.emplace_back(Transfer{host.IsContiguous() ? host : host.Clone()}).row_major;
  Tensor copy = Empty(host.dtype(), host.shape());
  if (copy.size() > 0)
    TheDriver().cuMemcpyHtoDAsync(copy.data(), source.data(), copy.bytes(), stream_);
  return copy;
}

void Queue::Download(const Tensor& from, const Tensor& host) {
  RequireNoCapture();
  transfers_.push_back(host.IsContiguous()
                           ? Transfer{host}
                           : Transfer{Tensor::Empty(host.dtype(), host.shape()), host});
  if (from.size() > 0)
    TheDriver().cuMemcpyDtoHAsync(transfers_.back().row_major.data(), from.data(), from.bytes(),
                                  stream_);
}

void Queue::Wait() {
  RequireNoCapture();
  TheDriver().cuStreamSynchronize(stream_);
  for (const Transfer& transfer : std::exchange(transfers_, {})) {
    if (transfer.strided.data()) transfer.strided.CopyFrom(transfer.row_major);
  }
}

}  // namespace tenfuse::runtime::cuda

namespace tenfuse {

using runtime::cuda::Queue;
using runtime::cuda::TheDriver;

Tensor ToDevice(const Tensor& tensor, int device, Stream stream) {
  if (tensor.IsOnDevice())
    Fail("to_device: the tensor is on CUDA device {} already", tensor.device());
  Queue queue(device, stream);
  Tensor copy = queue.Upload(tensor);
  queue.Wait();
  return copy;
}

Tensor ToHost(const Tensor& tensor, Stream stream) {
  if (!tensor.IsOnDevice() || !tensor.IsContiguous())
    Fail("to_host: the tensor must be row-major and on a CUDA device");
  Tensor copy = Tensor::Empty(tensor.dtype(), tensor.shape());
  Queue queue(tensor.device(), stream);
  queue.Download(tensor, copy);
  queue.Wait();
  return copy;
}

void Synchronize(int device, Stream stream) { Queue(device, stream).Wait(); }

void Synchronize(int device) {
  const Queue queue(device, {});
  TheDriver().cuCtxSynchronize();
}

void OrderStreams(int device, Stream earlier, Stream later) {
  const Queue queue(device, later);
  runtime::cuda::Handle event = nullptr;
  TheDriver().cuEventCreate(&event, runtime::cuda::kEventWithoutTiming);
  // The driver keeps an event for as long as a stream waits on it.
  const runtime::cuda::Owned owner(event, TheDriver().cuEventDestroy.unchecked);
  TheDriver().cuEventRecord(event, earlier.handle);
  TheDriver().cuStreamWaitEvent(later.handle, event, 0);
}

}  // namespace tenfuse
