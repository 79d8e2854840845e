#pragma once

#include <tenfuse/executable.h>

#include <functional>
#include <optional>
#include <vector>

#include "device_array.h"

// Tensors to and from NumPy and DLPack, without a copy.
namespace tenfuse::python {

enum class Library : uint8_t { kNumpy, kTorch, kCupy, kOurs, kOther };
Library LibraryOf(nb::handle array);

void ImportNumpy();

// Views of Python's arrays, which stay alive as long as this does.
class ArrayViews {
 public:
  // `describe` names the array in errors.
  Tensor View(nb::handle array, const std::function<std::string()>& describe);

  // The current stream of the first device array's library. The others are ordered before it.
  const HeldStream& stream() const { return stream_; }
  // Waits for the stream, if some array's library does not know that the stream uses it.
  void Release() const;

 private:
  nb::object ShareOnStream(nb::handle object, Library library);
  Tensor ViewOfNumpy(nb::handle object, const std::function<std::string()>& describe);
  Tensor ViewOfDlpack(nb::handle object, Library library,
                      const std::function<std::string()>& describe);

  std::vector<nb::object> converted_;
  std::vector<std::shared_ptr<void>> imported_;
  std::optional<Library> stream_library_;
  HeldStream stream_;
  std::optional<int> device_to_wait_for_;
};

// Of a tensor on the host.
nb::object ToPython(Tensor tensor, Library library);
// An object with `__dlpack__`, which keeps `owner` alive.
nb::object ToDlpack(const Tensor& tensor, nb::handle owner);
// From PyTorch's own allocator, which knows the streams that its tensors are used on.
nb::object NewTorchTensor(nb::handle like, const TensorType& type);

// A scalar, nested list or array as a NumPy array, of this dtype unless that is null.
nb::object AsArray(nb::handle value, const DType* dtype);
// Python's number for a NumPy scalar; any other object unchanged.
nb::object PlainNumber(nb::handle object) noexcept;

}  // namespace tenfuse::python
