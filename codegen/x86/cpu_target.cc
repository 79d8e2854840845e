#include "codegen/x86/cpu_target.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/TargetParser/Host.h>

#include "runtime/cpu/level.h"
#include "support/check.h"

namespace tenfuse::codegen {

using runtime::CpuLevel;

CpuTarget HostCpu() {
  runtime::RequireSse42();
  static const std::string name = llvm::sys::getHostCPUName().str();
  CpuTarget host = CpuWith(Name(runtime::HostLevel()));
  host.tuning = name;
  return host;
}

CpuTarget CpuWith(std::string_view instruction_set) {
  for (CpuTarget target :
       {CpuTarget{CpuLevel::kAvx512, 64}, {CpuLevel::kAvx2, 32}, {CpuLevel::kSse42, 16}}) {
    target.tuning = target.LlvmName();
    if (Name(target.level) == instruction_set) return target;
  }
  Fail("unknown instruction set '{}'; use avx512, avx2 or sse4.2", instruction_set);
}

bool HostCanRun(const CpuTarget& target) { return target.level <= runtime::HostLevel(); }

}  // namespace tenfuse::codegen
