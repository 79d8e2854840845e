#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace tenfuse {

enum class DType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};
inline constexpr int kDTypeCount = 13;

DType Float(int bits);
DType Int(int bits);
DType UInt(int bits);
constexpr DType Bool() { return DType::kBool; }
constexpr DType BFloat16() { return DType::kBFloat16; }

// NumPy's spelling: "float32", "bool".
std::string_view Name(DType dtype);
DType ParseDType(std::string_view name);

constexpr int ByteSize(DType dtype) {
  constexpr std::array<uint8_t, kDTypeCount> kSizes = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  return kSizes[static_cast<size_t>(dtype)];
}
constexpr bool IsFloat(DType dtype) { return dtype >= DType::kFloat16; }
constexpr bool IsHalf(DType dtype) { return dtype == DType::kFloat16 || dtype == BFloat16(); }
constexpr bool IsInteger(DType dtype) { return dtype != Bool() && !IsFloat(dtype); }
constexpr bool IsSignedInteger(DType dtype) { return IsInteger(dtype) && dtype <= DType::kInt64; }

template <typename T>
  requires std::is_arithmetic_v<T>
DType DTypeOf() {
  constexpr int kBits = 8 * sizeof(T);
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return Bool();
  if (std::is_floating_point_v<T>) return Float(kBits);
  return std::is_signed_v<T> ? Int(kBits) : UInt(kBits);
}

}  // namespace tenfuse
