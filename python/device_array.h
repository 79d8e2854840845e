#pragma once

#include <nanobind/nanobind.h>
#include <tenfuse/cuda.h>

namespace tenfuse::python {

namespace nb = nanobind;

// A stream, and the Python object, if any, that keeps it alive.
struct HeldStream {
  Stream stream;
  nb::object owner;

  // DLPack's number for it.
  intptr_t Number() const;
};
Stream StreamNumbered(intptr_t number);

// A result on a GPU for a caller whose library is not PyTorch. Other libraries take it by DLPack.
class DeviceArray {
 public:
  DeviceArray(Tensor tensor, HeldStream stream);
  DeviceArray(DeviceArray&&) noexcept = default;
  ~DeviceArray();

  const Tensor& tensor() const { return tensor_; }
  const HeldStream& stream() const { return stream_; }

  // The consumer will use it on this stream, which then waits for it to be computed.
  void ShareWith(nb::handle stream);

 private:
  HeldStream stream_;
  Tensor tensor_;
  bool used_elsewhere_;
};

void BindDeviceArray(nb::module_& module);

}  // namespace tenfuse::python
