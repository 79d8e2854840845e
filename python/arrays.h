#pragma once

#include <nanobind/nanobind.h>
#include <tenfuse/tensor.h>

#include <functional>
#include <vector>

// Tensors to and from NumPy and DLPack, without a copy.
namespace tenfuse::python {

namespace nb = nanobind;

void ImportNumpy();

// Views of Python's arrays, which stay alive as long as this does.
class ArrayViews {
 public:
  // `describe` names the array in errors.
  Tensor View(nb::handle array, const std::function<std::string()>& describe);

 private:
  Tensor ViewOfNumpy(nb::handle object, const std::function<std::string()>& describe);
  Tensor ViewOfDlpack(nb::handle object, const std::function<std::string()>& describe);

  std::vector<nb::object> converted_;
  std::vector<std::shared_ptr<void>> imported_;
};

enum class Library : uint8_t { kNumpy, kTorch, kOther };
Library LibraryOf(nb::handle array);
nb::object ToPython(Tensor tensor, Library library);

// A scalar, nested list or array as a NumPy array, of this dtype unless that is null.
nb::object AsArray(nb::handle value, const DType* dtype);
// Python's number for a NumPy scalar; any other object unchanged.
nb::object PlainNumber(nb::handle object) noexcept;

}  // namespace tenfuse::python
