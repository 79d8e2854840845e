#include "device_array.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <tenfuse/error.h>

#include "arrays.h"
#include "casters.h"
#include "lock.h"

namespace tenfuse::python {
namespace {

using namespace nb::literals;

// DLPack's stream numbers.
constexpr intptr_t kNoOrdering = -1;
constexpr intptr_t kLegacyStream = 1;
constexpr intptr_t kPerThreadStream = 2;

}  // namespace

intptr_t HeldStream::Number() const {
  return stream.handle ? reinterpret_cast<intptr_t>(stream.handle) : kLegacyStream;
}

Stream StreamNumbered(intptr_t number) {
  return {number == kLegacyStream
              ? nullptr
              : reinterpret_cast<CUstream_st*>(number)};  // NOLINT(performance-no-int-to-ptr)
}

// Another thread may release it, to which the per-thread stream's number means another stream.
DeviceArray::DeviceArray(Tensor tensor, HeldStream stream)
    : stream_(std::move(stream)),
      tensor_(std::move(tensor)),
      used_elsewhere_(stream_.Number() == kPerThreadStream) {}

// Its memory is reused in the order of its own stream, which knows nothing of the consumers'.
DeviceArray::~DeviceArray() {
  try {
    if (used_elsewhere_) Synchronize(tensor_.device());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next call reports a broken device.
  }
}

void DeviceArray::ShareWith(nb::handle stream) {
  const intptr_t number = stream.is_none() ? kLegacyStream : nb::cast<intptr_t>(stream);
  if (StreamNumbered(number).handle == stream_.stream.handle) return;
  used_elsewhere_ = true;
  if (number != kNoOrdering) OrderStreams(tensor_.device(), stream_.stream, StreamNumbered(number));
}

void BindDeviceArray(nb::module_& module) {
  nb::class_<DeviceArray>(module, "DeviceArray",
                          "An array on a GPU. Any library's `from_dlpack` takes it with no copy.")
      .def_prop_ro(
          "shape",
          [](const DeviceArray& array) { return nb::tuple(nb::cast(array.tensor().shape())); },
          nb::sig("def shape(self, /) -> tuple[int, ...]"))
      .def_prop_ro("dtype", [](const DeviceArray& array) { return Name(array.tensor().dtype()); })
      .def_prop_ro("device", [](const DeviceArray& array) { return array.tensor().device(); })
      .def(
          "numpy",
          [](const DeviceArray& array) {
            Tensor copy;
            {
              const Unlocked unlocked;
              copy = ToHost(array.tensor(), array.stream().stream);
            }
            return ToPython(std::move(copy), Library::kNumpy);
          },
          nb::sig("def numpy(self, /) -> typing.Any"), "Waits for it, and copies it to the host.")
      .def("__dlpack_device__",
           [](const DeviceArray& array) {
             return std::pair(int{nb::device::cuda::value}, array.tensor().device());
           })
      .def(
          "__dlpack__",
          [](DeviceArray& array, nb::handle stream, const nb::kwargs& options) {
            array.ShareWith(stream);
            return ToDlpack(array.tensor(), nb::find(array)).attr("__dlpack__")(**options);
          },
          nb::kw_only(), "stream"_a = nb::none(), "options"_a,
          nb::sig(
              "def __dlpack__(self, *, stream: int | None = None, **options: object) -> object"));

  module.def(
      "to_device",
      [](nb::handle array, int device) {
        ArrayViews views;
        const Tensor host = views.View(array, [] { return "to_device: the array"; });
        const Unlocked unlocked;
        return DeviceArray(ToDevice(host, device), {});
      },
      "array"_a, "device"_a = 0, "Copies an array from the host to a CUDA device.");
}

}  // namespace tenfuse::python
