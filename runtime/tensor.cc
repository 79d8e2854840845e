#include <tenfuse/tensor.h>

#include <array>
#include <cstring>
#include <numeric>

#include "runtime/guard_pages.h"
#include "runtime/memory.h"
#include "support/arithmetic.h"
#include "support/text.h"

namespace tenfuse {
namespace {

// One allocation holds it and its count of owners.
struct SmallBlock {
  static constexpr int64_t kBytes = 256;
  std::array<char, kBytes + runtime::kAlignment> bytes;
};

struct CopyAxis {
  int64_t count;
  int64_t to_stride;
  int64_t from_stride;
};

template <int64_t kBytes>
void CopyAxes(char* to, const char* from, std::span<const CopyAxis> axes) {
  const auto [count, to_stride, from_stride] = axes[0];
  if (axes.size() > 1) {
    for (int64_t i = 0; i < count; ++i) {
      CopyAxes<kBytes>(to + i * to_stride, from + i * from_stride, axes.subspan(1));
    }
  } else if (to_stride == kBytes && from_stride == kBytes) {
    std::memcpy(to, from, count * kBytes);
  } else {
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(to + i * to_stride, from + i * from_stride, kBytes);
  }
}

}  // namespace

Tensor Tensor::View(DType dtype, void* data, Dims shape, Dims strides) {
  if (!strides.empty() && strides.size() != shape.size()) {
    Fail("shape {} needs one stride for each axis, got {}", ListText(shape), ListText(strides));
  }
  Tensor tensor;
  tensor.size_ = 1;
  bool row_major = true;
  for (size_t i = shape.size(); i-- > 0;) {
    if (shape[i] < 0 || shape[i] > kMaxSize)
      Fail("sizes must be in [0, 2^48], got {}", ListText(shape));
    row_major &= strides.empty() || shape[i] == 1 || strides[i] == tensor.size_ * ByteSize(dtype);
    tensor.size_ = CheckedMultiply(tensor.size_, shape[i]);
    if (tensor.size_ > kMaxSize)
      Fail("shape {} is above the limit of 2^48 elements", ListText(shape));
  }
  tensor.dtype_ = dtype;
  tensor.data_ = data;
  tensor.shape_ = std::move(shape);
  if (!row_major && tensor.size_ > 0) tensor.strides_ = std::move(strides);
  return tensor;
}

Tensor Tensor::View(DType dtype, const void* data, Dims shape, Dims strides) {
  Tensor tensor = View(dtype, const_cast<void*>(data), std::move(shape), std::move(strides));
  tensor.writable_ = false;
  return tensor;
}

Tensor Tensor::Empty(DType dtype, Dims shape) {
  Tensor tensor = View(dtype, static_cast<void*>(nullptr), std::move(shape));
  if (tensor.bytes() <= SmallBlock::kBytes && !runtime::GuardsPages()) {
    auto block = std::make_shared_for_overwrite<SmallBlock>();
    tensor.data_ = &block->bytes[-reinterpret_cast<uintptr_t>(block.get()) % runtime::kAlignment];
    tensor.owner_ = std::move(block);
    return tensor;
  }
  tensor.owner_ = runtime::Allocate(tensor.bytes());
  tensor.data_ = tensor.owner_.get();
  return tensor;
}

Tensor Tensor::Group(Kind kind, DType dtype, std::vector<Tensor> parts) {
  Tensor group;
  group.kind_ = kind;
  group.dtype_ = dtype;
  group.owner_ = std::make_shared<std::vector<Tensor>>(std::move(parts));
  return group;
}

std::span<const Tensor> Tensor::parts() const {
  return kind_ == Kind::kDense ? std::span<const Tensor>()
                               : *static_cast<const std::vector<Tensor>*>(owner_.get());
}

Tensor Tensor::OnDevice(int device) const {
  if (device < 0) Fail("a CUDA device's number cannot be negative, got {}", device);
  Tensor tensor = *this;
  tensor.device_ = device;
  return tensor;
}

Tensor Tensor::OwnedBy(std::shared_ptr<void> owner) const {
  Tensor tensor = *this;
  tensor.owner_ = std::move(owner);
  return tensor;
}

Tensor Tensor::Clone() const {
  Tensor copy = Empty(dtype_, shape_);
  copy.CopyFrom(*this);
  return copy;
}

Tensor::Dims Tensor::Strides() const {
  if (!IsContiguous()) return strides_;
  Dims strides(shape_.size());
  std::exclusive_scan(shape_.rbegin(), shape_.rend(), strides.rbegin(), int64_t{ByteSize(dtype_)},
                      std::multiplies());
  return strides;
}

void Tensor::CopyFrom(const Tensor& source) const {
  if (IsOnDevice() || source.IsOnDevice()) Fail("the array must be in the CPU's memory");
  if (source.dtype_ != dtype_ || source.shape_ != shape_ || !writable_) {
    Fail("cannot copy {}{} into {}{}{}", Name(source.dtype_), ListText(source.shape_),
         writable_ ? "" : "read-only ", Name(dtype_), ListText(shape_));
  }
  if (size_ == 0) return;
  const Dims to = Strides();
  const Dims from = source.Strides();
  std::vector<CopyAxis> axes = {{1, 0, 0}};
  for (size_t i = 0; i < shape_.size(); ++i) {
    if (shape_[i] == 1) continue;
    CopyAxis& last = axes.back();
    if (last.count == 1 ||
        (last.to_stride == to[i] * shape_[i] && last.from_stride == from[i] * shape_[i])) {
      last = {last.count * shape_[i], to[i], from[i]};
    } else {
      axes.push_back({shape_[i], to[i], from[i]});
    }
  }
  const int size = ByteSize(dtype_);
  const auto copy = size == 1   ? CopyAxes<1>
                    : size == 2 ? CopyAxes<2>
                    : size == 4 ? CopyAxes<4>
                                : CopyAxes<8>;
  copy(static_cast<char*>(data_), static_cast<const char*>(source.data_), axes);
}

bool Tensor::Overlaps(const Tensor& other) const {
  const auto span = [](const Tensor& tensor) {
    auto begin = reinterpret_cast<intptr_t>(tensor.data_);
    intptr_t end = begin + (tensor.IsContiguous() ? tensor.bytes() : ByteSize(tensor.dtype_));
    for (size_t i = 0; i < tensor.strides_.size(); ++i) {
      (tensor.strides_[i] < 0 ? begin : end) += tensor.strides_[i] * (tensor.shape_[i] - 1);
    }
    return std::pair(begin, end);
  };
  const auto [begin, end] = span(*this);
  const auto [other_begin, other_end] = span(other);
  return std::max(begin, other_begin) < std::min(end, other_end);
}

void Tensor::RequireDType(DType wanted) const {
  if (wanted != dtype_) Fail("the tensor holds {}, not {}", Name(dtype_), Name(wanted));
}

}  // namespace tenfuse
