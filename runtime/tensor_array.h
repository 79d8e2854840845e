#pragma once

#include <optional>
#include <string_view>

#include "runtime/machine.h"

namespace tenfuse::runtime {

// A list of tensors that never changes. Appending shares the storage, so a loop that grows an array
// takes linear time. `user` names the operator in errors.
class TensorArray {
 public:
  explicit TensorArray(std::span<const Tensor> elements = {});

  int64_t length() const { return length_; }
  // A skipped slot has no data.
  std::span<const Tensor> elements() const { return std::span(*storage_).first(length_); }

  TensorArray With(std::string_view user, int64_t position, const Tensor& element) const;
  const Tensor& At(std::string_view user, int64_t position) const;
  // In these a negative position counts from the end.
  const Tensor& Pick(std::string_view user, int64_t position) const;
  TensorArray Slice(std::string_view user, int64_t start, int64_t end) const;
  // The elements concatenated or stacked, and each one's size on the axis.
  std::pair<Tensor, Tensor> Join(std::string_view user, size_t axis, bool stacks,
                                 Visit& visit) const;

 private:
  std::shared_ptr<std::vector<Tensor>> storage_;
  int64_t length_;
};

// Unlike an empty tensor, which has a shape.
inline bool IsUnset(const Tensor& tensor) { return !tensor.data() && tensor.shape().empty(); }

}  // namespace tenfuse::runtime
