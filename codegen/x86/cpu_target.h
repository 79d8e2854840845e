#pragma once

#include "runtime/code.h"

namespace tenfuse::codegen {

// Code uses the instructions of one x86-64 level and no others, so that an export runs on any
// processor of that level.
struct CpuTarget {
  runtime::CpuLevel level;
  int vector_bytes;
  std::string tuning;  // LLVM's name for the processor.

  std::string LlvmName() const { return "x86-64-v" + std::to_string(static_cast<int>(level)); }
  bool HasFma() const { return level >= runtime::CpuLevel::kAvx2; }
  bool HasF16c() const { return level >= runtime::CpuLevel::kAvx2; }
  TENFUSE_FIELDS(level, vector_bytes, tuning)
};

CpuTarget HostCpu();
// "avx512", "avx2" or "sse4.2".
CpuTarget CpuWith(std::string_view instruction_set);
bool HostCanRun(const CpuTarget& target);

}  // namespace tenfuse::codegen
