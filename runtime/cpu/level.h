#pragma once

#include <string_view>

#include "runtime/code.h"

namespace tenfuse::runtime {

CpuLevel HostLevel();
void RequireSse42();
// As a target spells it: "avx2".
std::string_view Name(CpuLevel level);

}  // namespace tenfuse::runtime

// Of a function that Highway has compiled for each level, this processor's. Highway's own dispatch
// is in its shared library, which the runtime does without.
#define TENFUSE_FOR_THIS_CPU(function)                          \
  (HostLevel() == CpuLevel::kAvx512 ? HWY_CHOOSE_AVX3(function) \
   : HostLevel() == CpuLevel::kAvx2 ? HWY_CHOOSE_AVX2(function) \
                                    : HWY_CHOOSE_SSE4(function))
