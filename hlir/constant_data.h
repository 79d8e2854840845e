#pragma once

#include <tenfuse/dtype.h>

#include <functional>
#include <memory>
#include <mutex>

namespace tenfuse::hlir {

// A constant's elements, row-major. Weights fill most of a model's memory, so once an executable
// holds them in another order, the program lets its own copy go and remakes it when asked.
class ConstantData {
 public:
  using Bytes = std::shared_ptr<const void>;

  ConstantData(DType dtype, int64_t size, Bytes data)
      : dtype_(dtype), size_(size), source_([data = std::move(data)] { return data; }) {}

  DType dtype() const { return dtype_; }
  int64_t size() const { return size_; }

  Bytes Get() const {
    const std::scoped_lock lock(mutex_);
    Bytes data = in_use_.lock();
    if (!data) in_use_ = data = source_();
    return data;
  }

  void RemakeWith(std::function<Bytes()> source) {
    const std::scoped_lock lock(mutex_);
    source_ = std::move(source);
  }

 private:
  DType dtype_;
  int64_t size_;
  mutable std::mutex mutex_;
  std::function<Bytes()> source_;
  mutable std::weak_ptr<const void> in_use_;
};

}  // namespace tenfuse::hlir
