#pragma once

#include <tenfuse/dtype.h>

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace tenfuse {

// A handle to an array in the memory of the host or of a CUDA device. Copies share the elements.
class Tensor {
 public:
  using Dims = std::vector<int64_t>;

  // A program's result may also be a group of tensors, which has parts in place of a shape and
  // data.
  enum class Kind : uint8_t {
    kDense,
    kArray,  // The elements of a tensor array. A slot that was skipped has no data.
    kRows,   // Sparse rows: the rows, the value, and the height as a 0-D tensor.
  };
  static constexpr int kHost = -1;

  Tensor() = default;

  // On the host, row-major and uninitialised. The memory is freed with the last copy of the handle.
  static Tensor Empty(DType dtype, Dims shape);

  // The caller's memory, which must outlive the view. A view of const data cannot be an output.
  // Strides are in bytes, and may be negative or zero; none means row-major.
  static Tensor View(DType dtype, void* data, Dims shape, Dims strides = {});
  static Tensor View(DType dtype, const void* data, Dims shape, Dims strides = {});
  template <typename T>
  static Tensor View(T* data, Dims shape, Dims strides = {}) {
    return View(DTypeOf<T>(), data, std::move(shape), std::move(strides));
  }

  static Tensor Group(Kind kind, DType dtype, std::vector<Tensor> parts);

  // The same view, whose data is in this CUDA device's memory.
  Tensor OnDevice(int device) const;
  // The same view, which keeps `owner` alive.
  Tensor OwnedBy(std::shared_ptr<void> owner) const;

  Kind kind() const { return kind_; }
  std::span<const Tensor> parts() const;
  int device() const { return device_; }
  bool IsOnDevice() const { return device_ != kHost; }
  DType dtype() const { return dtype_; }
  const Dims& shape() const { return shape_; }
  int64_t size() const { return size_; }
  int64_t bytes() const { return size_ * ByteSize(dtype_); }
  Dims Strides() const;
  bool IsContiguous() const { return strides_.empty(); }
  bool IsWritable() const { return writable_; }

  void* data() const { return data_; }
  // Throws unless T is the dtype.
  template <typename T>
  T* data() const {
    RequireDType(DTypeOf<T>());
    return static_cast<T*>(data_);
  }

  // A row-major copy that owns its memory. This and the next are for tensors on the host.
  Tensor Clone() const;
  // The source has this dtype and shape, and other memory.
  void CopyFrom(const Tensor& source) const;
  // Whether the spans of memory that hold their elements intersect.
  bool Overlaps(const Tensor& other) const;

 private:
  void RequireDType(DType wanted) const;

  DType dtype_ = DType::kFloat32;
  Kind kind_ = Kind::kDense;
  bool writable_ = true;
  int device_ = kHost;
  Dims shape_;
  Dims strides_;  // Empty if row-major.
  int64_t size_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<void> owner_;
};

// Restarts the generator from which random operators with seed 0 draw theirs.
void Seed(uint64_t seed);

}  // namespace tenfuse
