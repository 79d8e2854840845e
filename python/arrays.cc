// NumPy's own C interface is several times faster than DLPack, and knows bfloat16 through
// ml_dtypes.
#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <nanobind/ndarray.h>
#include <numpy/arrayobject.h>
#include <tenfuse/error.h>

#include <array>
#include <string>

namespace tenfuse::python {
namespace {

using Describe = std::function<std::string()>;

nb::object Checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// A new reference.
PyArray_Descr* Descriptor(DType dtype) {
  constexpr std::array<int, kDTypeCount> kTypes = {
      NPY_BOOL,   NPY_INT8,   NPY_INT16, NPY_INT32,  NPY_INT64, NPY_UINT8, NPY_UINT16,
      NPY_UINT32, NPY_UINT64, NPY_HALF,  NPY_NOTYPE, NPY_FLOAT, NPY_DOUBLE};
  if (dtype != BFloat16()) return PyArray_DescrFromType(kTypes[static_cast<size_t>(dtype)]);
  PyArray_Descr* descriptor = nullptr;
  const nb::object type = nb::module_::import_("ml_dtypes").attr("bfloat16");
  if (PyArray_DescrConverter(type.ptr(), &descriptor) == 0) throw nb::python_error();
  return descriptor;
}

nb::dlpack::dtype DlpackType(DType dtype) {
  using enum nb::dlpack::dtype_code;
  auto code = IsFloat(dtype) ? Float : IsSignedInteger(dtype) ? Int : UInt;
  if (dtype == DType::kBool) code = Bool;
  if (dtype == DType::kBFloat16) code = Bfloat;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * ByteSize(dtype)), 1};
}

[[noreturn]] void RefuseDType(const Describe& describe, nb::handle array) {
  const nb::str dtype(nb::getattr(array, "dtype", nb::str("of another kind")));
  throw Error(describe() + " has dtype " + dtype.c_str() + ", which tenfuse does not support");
}

template <typename Framework>
nb::object Export(const Tensor& tensor, nb::handle owner) {
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  return nb::cast(
      nb::ndarray<Framework>(tensor.data(), shape.size(), shape.data(), owner, nullptr,
                             DlpackType(tensor.dtype()),
                             tensor.IsOnDevice() ? nb::device::cuda::value : nb::device::cpu::value,
                             std::max(tensor.device(), 0)),
      nb::rv_policy::reference);
}

// Null unless the program has imported it.
nb::handle Imported(const char* module) {
  return PyDict_GetItemString(PyImport_GetModuleDict(), module);
}

bool IsDeviceMemory(int type) {
  return type == nb::device::cuda::value || type == nb::device::cuda_managed::value;
}

HeldStream CurrentStream(nb::handle array, Library library, int device) {
  if (library == Library::kOurs) return nb::cast<const DeviceArray&>(array).stream();
  if (library == Library::kTorch) {
    // torch.cuda.current_stream takes longer than a small kernel. PyTorch never destroys a stream.
    return {StreamNumbered(nb::cast<intptr_t>(
        Imported("torch").attr("_C").attr("_cuda_getCurrentRawStream")(device)))};
  }
  if (library != Library::kCupy) return {};
  nb::object stream = Imported("cupy").attr("cuda").attr("get_current_stream")(device);
  return {StreamNumbered(nb::cast<intptr_t>(stream.attr("ptr"))), stream};
}

}  // namespace

void ImportNumpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

Library LibraryOf(nb::handle array) {
  if (PyArray_Check(array.ptr()) || !nb::hasattr(array, "__dlpack__")) return Library::kNumpy;
  const auto is_a = [&](const char* module, const char* type) {
    return Imported(module) && nb::isinstance(array, Imported(module).attr(type));
  };
  if (is_a("torch", "Tensor")) return Library::kTorch;
  if (nb::isinstance<DeviceArray>(array)) return Library::kOurs;
  return is_a("cupy", "ndarray") ? Library::kCupy : Library::kOther;
}

Tensor ArrayViews::View(nb::handle array, const Describe& describe) {
  const Library library = LibraryOf(array);
  return library == Library::kNumpy ? ViewOfNumpy(array, describe)
                                    : ViewOfDlpack(array, library, describe);
}

Tensor ArrayViews::ViewOfNumpy(nb::handle object, const Describe& describe) {
  const bool usable = PyArray_Check(object.ptr()) &&
                      PyArray_ISNOTSWAPPED(reinterpret_cast<PyArrayObject*>(object.ptr()));
  if (!usable) {
    PyObject* converted =
        PyArray_CheckFromAny(object.ptr(), nullptr, 0, 0, NPY_ARRAY_NOTSWAPPED, nullptr);
    if (converted == nullptr)
      throw Error(describe() + " is not an array: " + nb::str(nb::python_error().value()).c_str());
    object = converted_.emplace_back(nb::steal(converted));
  }
  auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
  const PyArray_Descr& descriptor = *PyArray_DESCR(array);
  const int bits = 8 * static_cast<int>(PyArray_ITEMSIZE(array));
  DType dtype = Bool();
  if (PyArray_ISINTEGER(array)) {
    dtype = PyArray_ISSIGNED(array) ? Int(bits) : UInt(bits);
  } else if (PyArray_ISFLOAT(array) && bits <= 64) {
    dtype = Float(bits);
  } else if (std::string_view(descriptor.typeobj->tp_name).ends_with("bfloat16")) {
    dtype = BFloat16();
  } else if (!PyArray_ISBOOL(array)) {
    RefuseDType(describe, object);
  }
  Tensor::Dims shape(PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array));
  Tensor::Dims strides;
  if (!PyArray_IS_C_CONTIGUOUS(array))
    strides.assign(PyArray_STRIDES(array), PyArray_STRIDES(array) + shape.size());
  // Writing to a converted copy would lose the result.
  if (usable && PyArray_ISWRITEABLE(array))
    return Tensor::View(dtype, PyArray_DATA(array), std::move(shape), std::move(strides));
  return Tensor::View(dtype, static_cast<const void*>(PyArray_DATA(array)), std::move(shape),
                      std::move(strides));
}

// A capsule, or an object that gives one, whose data is ready in the order of our stream.
nb::object ArrayViews::ShareOnStream(nb::handle object, Library library) {
  const bool is_torch = library == Library::kTorch;
  // As fast as PyTorch's own operators, where `__dlpack__` is written in Python.
  const auto directly = [&] {
    return is_torch ? Imported("torch").attr("_C").attr("_to_dlpack")(object) : nb::borrow(object);
  };
  int device = 0;
  if (is_torch) {
    if (!nb::cast<bool>(object.attr("is_cuda"))) return directly();
    device = nb::cast<int>(object.attr("get_device")());
  } else {
    const nb::object place = object.attr("__dlpack_device__")();
    if (!IsDeviceMemory(nb::cast<int>(nb::int_(place[0])))) return directly();
    device = nb::cast<int>(place[1]);
  }
  if (!stream_library_) {
    stream_library_ = library;
    stream_ = CurrentStream(object, library, device);
  }
  if (is_torch && stream_library_ == library) return directly();
  if (library != Library::kOurs && (library == Library::kOther || stream_library_ != library))
    device_to_wait_for_ = device;
  return object.attr("__dlpack__")(nb::arg("stream") = stream_.Number());
}

void ArrayViews::Release() const {
  if (device_to_wait_for_) Synchronize(*device_to_wait_for_, stream_.stream);
}

Tensor ArrayViews::ViewOfDlpack(nb::handle object, Library library, const Describe& describe) {
  const nb::handle given = object;
  bool writable = true;
  if (library == Library::kTorch) {
    // DLPack has no place for a gradient or a pending negation.
    writable = !nb::cast<bool>(object.attr("is_neg")());
    if (!writable || nb::cast<bool>(object.attr("requires_grad"))) {
      object = converted_.emplace_back(object.attr("detach")().attr("resolve_neg")());
    }
  }
  try {
    object = converted_.emplace_back(ShareOnStream(object, library));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    throw Error(describe() + " cannot be shared through DLPack: " + nb::str(error.value()).c_str());
  }
  const auto array = std::make_shared<nb::ndarray<nb::ro>>();
  if (nb::ndarray<> mutable_array; nb::try_cast(object, mutable_array, false)) {
    *array = nb::ndarray<nb::ro>(mutable_array);
  } else if (writable = false; !nb::try_cast(object, *array, false)) {
    throw Error(describe() + " cannot be shared through DLPack");
  }
  const int memory = array->device_type();
  if (!IsDeviceMemory(memory) && memory != nb::device::cpu::value &&
      memory != nb::device::cuda_host::value) {
    throw Error(describe() + " must be in the memory of the CPU or of a CUDA device");
  }
  imported_.push_back(array);
  for (int number = 0; number < kDTypeCount; ++number) {
    const auto dtype = static_cast<DType>(number);
    if (DlpackType(dtype) != array->dtype()) continue;
    Tensor::Dims shape;
    Tensor::Dims strides;
    for (size_t axis = 0; axis < array->ndim(); ++axis) {
      shape.push_back(static_cast<int64_t>(array->shape(axis)));
      strides.push_back(array->stride(axis) * ByteSize(dtype));
    }
    Tensor view = writable
                      ? Tensor::View(dtype, const_cast<void*>(array->data()), std::move(shape),
                                     std::move(strides))
                      : Tensor::View(dtype, array->data(), std::move(shape), std::move(strides));
    return IsDeviceMemory(memory) ? view.OnDevice(array->device_id()) : std::move(view);
  }
  RefuseDType(describe, given);
}

nb::object ToPython(Tensor tensor, Library library) {
  const auto* held = new Tensor(std::move(tensor));
  nb::capsule owner(held, [](void* each) noexcept { delete static_cast<Tensor*>(each); });
  if (library == Library::kTorch) return Export<nb::pytorch>(*held, owner);
  if (library != Library::kNumpy) return ToDlpack(*held, owner);
  nb::object array = Checked(PyArray_NewFromDescr(
      &PyArray_Type, Descriptor(held->dtype()), static_cast<int>(held->shape().size()),
      held->shape().data(), nullptr, held->data(), NPY_ARRAY_CARRAY, nullptr));
  PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), owner.release().ptr());
  return array;
}

nb::object ToDlpack(const Tensor& tensor, nb::handle owner) {
  return Export<nb::array_api>(tensor, owner);
}

nb::object NewTorchTensor(nb::handle like, const TensorType& type) {
  nb::list shape;
  for (const int64_t size : type.shape) shape.append(size);
  const nb::object dtype = Imported("torch").attr(std::string(Name(type.dtype)).c_str());
  return like.attr("new_empty")(shape, nb::arg("dtype") = dtype);
}

nb::object AsArray(nb::handle value, const DType* dtype) {
  PyObject* array = PyArray_FromAny(value.ptr(), dtype ? Descriptor(*dtype) : nullptr, 0, 0,
                                    NPY_ARRAY_FORCECAST, nullptr);
  if (array == nullptr)
    throw Error(std::string("constant: ") + nb::str(nb::python_error().value()).c_str());
  return nb::steal(array);
}

nb::object PlainNumber(nb::handle object) noexcept {
  PyObject* item = PyArray_CheckScalar(object.ptr())
                       ? PyObject_CallMethod(object.ptr(), "item", nullptr)
                       : nullptr;
  PyErr_Clear();
  return item ? nb::steal(item) : nb::borrow(object);
}

}  // namespace tenfuse::python
