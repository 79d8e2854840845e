#include "codegen/x86/cpu_target.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

#include "support/check.h"

namespace tenfuse::codegen {
namespace {

std::string Take(char* message) {
  std::string text = message;
  LLVMDisposeMessage(message);
  return text;
}

CpuTarget DetectHost() {
  CpuTarget host{Take(LLVMGetHostCPUName()), Take(LLVMGetHostCPUFeatures())};
  const auto has = [&](auto... features) {
    return (((host.features + ",").find(fmt::format("+{},", features)) != std::string::npos) &&
            ...);
  };
  host.has_fma = has("fma");
  host.has_f16c = has("f16c");
  if (!has("sse4.2", "popcnt")) Fail("tenfuse needs a processor with SSE4.2");
  if (has("avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt", "movbe")) host.vector_bytes = 32;
  if (has("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")) host.vector_bytes = 64;
  return host;
}

}  // namespace

CpuTarget HostCpu() {
  static const CpuTarget host = DetectHost();
  return host;
}

CpuTarget CpuWith(std::string_view instruction_set) {
  if (instruction_set == "avx512") return {"x86-64-v4", "", 64, true, true};
  if (instruction_set == "avx2") return {"x86-64-v3", "", 32, true, true};
  if (instruction_set == "sse4.2") return {"x86-64-v2", "", 16, false, false};
  Fail("unknown instruction set '{}'; use avx512, avx2 or sse4.2", instruction_set);
}

bool HostCanRun(const CpuTarget& target) { return target.vector_bytes <= HostCpu().vector_bytes; }

}  // namespace tenfuse::codegen
