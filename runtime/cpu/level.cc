#include "runtime/cpu/level.h"

#include "support/check.h"

namespace tenfuse::runtime {

CpuLevel HostLevel() {
  static const CpuLevel level = [] {
    __builtin_cpu_init();
    if (__builtin_cpu_supports("x86-64-v4")) return CpuLevel::kAvx512;
    if (__builtin_cpu_supports("x86-64-v3")) return CpuLevel::kAvx2;
    return __builtin_cpu_supports("x86-64-v2") ? CpuLevel::kSse42 : CpuLevel::kBaseline;
  }();
  return level;
}

void RequireSse42() {
  if (HostLevel() < CpuLevel::kSse42) Fail("tenfuse needs a processor with SSE4.2");
}

std::string_view Name(CpuLevel level) {
  switch (level) {
    case CpuLevel::kBaseline: return "sse2";
    case CpuLevel::kSse42: return "sse4.2";
    case CpuLevel::kAvx2: return "avx2";
    case CpuLevel::kAvx512: return "avx512";
  }
  return "unknown instructions";
}

}  // namespace tenfuse::runtime
