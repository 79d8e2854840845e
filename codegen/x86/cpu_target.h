#pragma once

#include <string>
#include <string_view>

namespace tenfuse::codegen {

struct CpuTarget {
  std::string processor;  // LLVM's names.
  std::string features;
  int vector_bytes = 16;
  bool has_fma = false;
  bool has_f16c = false;
};

CpuTarget HostCpu();
// "avx512", "avx2" or "sse4.2": what the x86-64 levels 4, 3 and 2 guarantee.
CpuTarget CpuWith(std::string_view instruction_set);
bool HostCanRun(const CpuTarget& target);

}  // namespace tenfuse::codegen
