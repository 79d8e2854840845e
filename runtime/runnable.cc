#include "runtime/runnable.h"

#include "runtime/cpu/backend.h"
#include "runtime/cpu/routines.h"
#include "runtime/cuda/routines.h"
#include "runtime/storage/codec.h"
#include "support/check.h"

namespace tenfuse::runtime {
namespace {

// Raise it with each new field, so that an older runtime says why it refuses the file.
constexpr Format kExportFormat = {Format::Content::kExport, 1};

}  // namespace

std::vector<Plan*> PlansOf(Runnable& runnable) {
  if (auto* only = std::get_if<Plan>(&runnable)) return {only};
  std::vector<Plan*> plans;
  for (Flow::Instruction& instruction : std::get<Flow>(runnable).instructions) {
    if (!std::holds_alternative<std::monostate>(instruction.plan.code))
      plans.push_back(&instruction.plan);
  }
  return plans;
}

void LoadCode(Runnable& runnable, int threads) {
  for (Plan* plan : PlansOf(runnable)) {
    const auto* gpu = std::get_if<CudaCode>(&plan->code);
    const auto* cpu = std::get_if<CpuCode>(&plan->code);
    if (!gpu && !cpu) Fail("the compiled code is missing");
    plan->backend = gpu ? MakeCudaBackend(*gpu) : MakeCpuBackend(*cpu, threads);
  }
  if (auto* flow = std::get_if<Flow>(&runnable)) {
    const auto* gpu = std::get_if<CudaCode>(&flow->routines);
    flow->machine = gpu ? MakeCudaMachine(*gpu) : MakeCpuMachine(threads);
  }
}

void Exported::Write(const std::filesystem::path& path) const {
  Encoder encoder;
  encoder.Put(*this);
  WriteAtomically(path, Keeping::kDurable,
                  [&](const Sink& sink) { encoder.document.Write(kExportFormat, sink); });
}

Exported Exported::Read(const std::filesystem::path& path) {
  const MappedFile file(path, "the file");
  const DocumentView document(file.contents(), kExportFormat, fmt::format("'{}'", path.string()));
  return Decoder(document).Next<Exported>();
}

}  // namespace tenfuse::runtime
