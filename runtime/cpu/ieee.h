#pragma once

#include <xmmintrin.h>

namespace tenfuse::runtime {

// Another library may have left the thread flushing subnormals, or rounding another way.
class IeeeArithmetic {
 public:
  IeeeArithmetic() {
    if (Differs()) _mm_setcsr(kDefault);
  }
  ~IeeeArithmetic() {
    if (Differs()) _mm_setcsr(saved_);
  }
  IeeeArithmetic(const IeeeArithmetic&) = delete;
  IeeeArithmetic& operator=(const IeeeArithmetic&) = delete;

 private:
  static constexpr unsigned kDefault = 0x1f80;
  static constexpr unsigned kStatusFlags = 0x3f;
  bool Differs() const { return (saved_ & ~kStatusFlags) != kDefault; }
  unsigned saved_ = _mm_getcsr();
};

}  // namespace tenfuse::runtime
