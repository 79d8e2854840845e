#include "runtime/tensor_array.h"

#include <algorithm>

#include "support/check.h"
#include "support/text.h"

namespace tenfuse::runtime {
namespace {

// A wild position would otherwise take all memory for its skipped slots.
constexpr int64_t kMostElements = 1 << 24;

}  // namespace

TensorArray::TensorArray(std::span<const Tensor> elements)
    : storage_(std::make_shared<std::vector<Tensor>>(elements.begin(), elements.end())),
      length_(std::ssize(elements)) {}

TensorArray TensorArray::With(std::string_view user, int64_t position,
                              const Tensor& element) const {
  if (position < 0 || position >= kMostElements)
    Fail("{}: position {} is outside [0, {})", user, position, kMostElements);
  const bool appends = position >= length_ && length_ == std::ssize(*storage_);
  TensorArray array = appends ? *this : TensorArray(elements());
  array.length_ = std::max(length_, position + 1);
  array.storage_->resize(array.length_);
  (*array.storage_)[position] = element;
  return array;
}

const Tensor& TensorArray::At(std::string_view user, int64_t position) const {
  if (position < 0 || position >= length_)
    Fail("{}: position {} is outside an array of length {}", user, position, length_);
  if (IsUnset((*storage_)[position]))
    Fail("{}: nothing has been written at position {}", user, position);
  return (*storage_)[position];
}

const Tensor& TensorArray::Pick(std::string_view user, int64_t position) const {
  return At(user, position < 0 ? std::max<int64_t>(position + length_, 0) : position);
}

TensorArray TensorArray::Slice(std::string_view user, int64_t start, int64_t end) const {
  const auto clamped = [&](int64_t position) {
    return std::clamp<int64_t>(position < 0 ? position + length_ : position, 0, length_);
  };
  const int64_t first = clamped(start);
  const int64_t count = (start == -1 && end == 0 ? length_ : clamped(end)) - first;
  if (count <= 0)
    Fail("{}: the range [{}, {}) of an array of length {} is empty", user, start, end, length_);
  return TensorArray(elements().subspan(first, count));
}

std::pair<Tensor, Tensor> TensorArray::Join(std::string_view user, size_t axis, bool stacks,
                                            Visit& visit) const {
  if (length_ == 0) Fail("{}: the array is empty", user);
  const Tensor& first = At(user, 0);
  const auto layer = [&](const Tensor& element) {
    Tensor::Dims shape = element.shape();
    if (stacks) shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), 1);
    return shape;
  };
  const Tensor sizes = Tensor::Empty(DType::kInt64, {length_});
  Tensor::Dims shape = layer(first);
  shape[axis] = 0;
  for (int64_t i = 0; i < length_; ++i) {
    const Tensor& element = At(user, i);
    Tensor::Dims next = layer(element);
    next[axis] += shape[axis];
    shape[axis] = next[axis];
    if (next != shape)
      Fail("{}: cannot join shapes {} and {} on axis {}", user, ListText(first.shape()),
           ListText(element.shape()), axis);
    sizes.data<int64_t>()[i] = axis < element.shape().size() ? element.shape()[axis] : 1;
  }

  const Tensor joined = visit.Empty(first.dtype(), shape);
  const Tensor::Dims strides = joined.Strides();
  int64_t offset = 0;
  for (const Tensor& element : elements()) {
    const auto view = [&](void* data, const Tensor::Dims& steps) {
      const Tensor part = Tensor::View(joined.dtype(), data, layer(element), steps);
      return joined.IsOnDevice() ? part.OnDevice(joined.device()) : part;
    };
    visit.Copy(view(static_cast<char*>(joined.data()) + offset, strides), view(element.data(), {}));
    offset += layer(element)[axis] * strides[axis];
  }
  return {joined, visit.Import(sizes)};
}

}  // namespace tenfuse::runtime
