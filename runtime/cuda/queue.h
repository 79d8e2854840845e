#pragma once

#include <tenfuse/cuda.h>

#include "runtime/cuda/driver.h"

namespace tenfuse::runtime::cuda {

// One call's work on a stream. While it lives, the device's context is current.
class Queue {
 public:
  Queue(int device, Stream stream);
  // Waits if a copy may still touch the caller's host memory.
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  int device() const { return device_.number; }
  Handle stream() const { return stream_; }
  bool IsCapturing() const;
  void RequireNoCapture() const;

  Tensor Empty(DType dtype, Tensor::Dims shape) const;
  Tensor Upload(const Tensor& host);
  // `from` is row-major. The host's tensor is ready after Wait.
  void Download(const Tensor& from, const Tensor& host);

  bool TouchesHost() const { return !transfers_.empty(); }
  void Wait();

 private:
  struct Transfer {
    Tensor row_major;
    Tensor strided;  // Where a download goes on to, if anywhere.
  };

  const Device& device_;
  InContext current_;
  Handle stream_;
  std::vector<Transfer> transfers_;
};

}  // namespace tenfuse::runtime::cuda
