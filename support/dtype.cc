#include <tenfuse/dtype.h>

#include <array>

#include "support/check.h"
#include "support/text.h"

namespace tenfuse {
namespace {

constexpr std::array<std::string_view, kDTypeCount> kNames = {
    "bool",   "int8",   "int16",   "int32",    "int64",   "uint8",  "uint16",
    "uint32", "uint64", "float16", "bfloat16", "float32", "float64"};

DType WithBits(DType first, DType last, int bits, std::string_view kind) {
  for (auto i = static_cast<size_t>(first); i <= static_cast<size_t>(last); ++i) {
    if (8 * ByteSize(static_cast<DType>(i)) == bits) return static_cast<DType>(i);
  }
  Fail("there is no {} dtype of {} bits", kind, bits);
}

}  // namespace

DType Float(int bits) { return WithBits(DType::kFloat16, DType::kFloat64, bits, "float"); }
DType Int(int bits) { return WithBits(DType::kInt8, DType::kInt64, bits, "integer"); }
DType UInt(int bits) { return WithBits(DType::kUInt8, DType::kUInt64, bits, "unsigned"); }

std::string_view Name(DType dtype) { return kNames[static_cast<size_t>(dtype)]; }

DType ParseDType(std::string_view name) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<DType>(i);
  }
  Fail("unknown dtype '{}'; the dtypes are {}", name, Join(kNames));
}

}  // namespace tenfuse
