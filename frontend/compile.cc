#include "codegen/jit.h"
#include "frontend/launch_plan.h"
#include "frontend/pipeline.h"
#include "hlir/fusion.h"
#include "hlir/passes.h"
#include "hlir/program.h"
#include "runtime/cpu_count.h"
#include "runtime/thread_pool.h"
#include "support/check.h"

namespace tenfuse {
namespace {

codegen::CpuTarget Resolve(const Target& target) {
  const std::string& name = target.name();
  if (name == "cpu") return codegen::HostCpu();
  if (!name.starts_with("cpu:")) {
    Fail("compile: unknown target '{}'; use cpu, cpu:avx512, cpu:avx2 or cpu:sse4.2", name);
  }
  codegen::CpuTarget cpu = codegen::CpuWith(name.substr(4));
  if (!HostCanRun(cpu)) Fail("compile: this processor lacks the instructions of target '{}'", name);
  return cpu;
}

}  // namespace

Lowered Lower(const Program& program, const codegen::CpuTarget& target, bool fuse) {
  Lowered lowered{.graph = hlir::Decompose(program.data())};
  hlir::Optimize(lowered.graph, fuse);
  lowered.kernels = fuse ? hlir::Fuse(lowered.graph) : hlir::LeaveUnfused(lowered.graph);
  for (const hlir::Kernel& kernel : lowered.kernels) {
    lowered.schedules.push_back(hlir::ScheduleForCpu(kernel, target.vector_bytes));
    for (const hlir::Variant& variant : lowered.schedules.back()) {
      for (const hlir::Step& step : variant.steps) {
        lowered.functions.push_back(codegen::PrepareFunction(step.tasks, target));
      }
    }
  }
  return lowered;
}

Executable CompileFor(const Program& program, const codegen::CpuTarget& target,
                      const CompileOptions& options) {
  if (options.threads < 0 || options.threads > runtime::kMaxThreads) {
    Fail("compile: threads must be in [1, {}], or 0 for the default, got {}", runtime::kMaxThreads,
         options.threads);
  }
  const int threads = options.threads > 0 ? options.threads : runtime::DefaultThreadCount();
  const Lowered lowered = Lower(program, target, options.fuse);
  const std::vector<std::string> objects =
      codegen::CompileObjects(lowered.functions, target, threads);
  runtime::Plan plan =
      MakeLaunchPlan(lowered, codegen::LoadObjects(objects, lowered.functions.size()));
  plan.threads = threads;
  return Executable(
      std::make_shared<Compiled>(Compiled{program, target, options.fuse, std::move(plan)}));
}

Executable Compile(const Program& program, const CompileOptions& options) {
  return CompileFor(program, Resolve(options.target), options);
}

}  // namespace tenfuse
