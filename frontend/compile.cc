#include <charconv>

#include "codegen/cuda/kernel.h"
#include "codegen/cuda/module.h"
#include "codegen/x86/jit.h"
#include "frontend/flow_plan.h"
#include "frontend/launch_plan.h"
#include "frontend/pipeline.h"
#include "hlir/cpu/schedule.h"
#include "hlir/fusion.h"
#include "hlir/gpu/schedule.h"
#include "hlir/passes.h"
#include "hlir/program.h"
#include "runtime/cpu/routines.h"
#include "runtime/cpu_count.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/routines.h"
#include "runtime/thread_pool.h"
#include "support/check.h"

namespace tenfuse {
namespace {

Processor Resolve(const Target& target) {
  const std::string& name = target.name();
  if (name == "cpu") return codegen::HostCpu();
  if (name.starts_with("cpu:")) {
    codegen::CpuTarget cpu = codegen::CpuWith(name.substr(4));
    if (!HostCanRun(cpu))
      Fail("compile: this processor lacks the instructions of target '{}'", name);
    return cpu;
  }
  constexpr std::string_view kPrefix = "cuda:sm_";
  codegen::CudaTarget gpu;
  if (name.starts_with(kPrefix))
    std::from_chars(&name[kPrefix.size()], &name[name.size()], gpu.architecture);
  if (name == "cuda") {
    gpu.architecture = runtime::cuda::ArchitectureOf(runtime::cuda::CurrentDevice());
  } else if (name != fmt::format("{}{}", kPrefix, gpu.architecture)) {
    Fail(
        "compile: unknown target '{}'; use cpu, cpu:avx512, cpu:avx2, cpu:sse4.2, cuda, or one "
        "such as cuda:sm_90",
        name);
  }
  RequireNvrtc(gpu);
  return gpu;
}

runtime::Plan CompileGraph(hlir::Graph graph, Compiled& compiled) {
  const Lowered lowered = Lower(std::move(graph), compiled);
  runtime::Plan plan = MakeLaunchPlan(lowered);
  if (const auto* cpu = std::get_if<codegen::CpuTarget>(&compiled.target)) {
    const codegen::Objects objects =
        codegen::CompileObjects(lowered.functions, *cpu, compiled.threads);
    plan.backend = runtime::MakeCpuBackend(codegen::LoadObjects(objects), compiled.threads);
    PackConstants(lowered, plan);
  } else {
    codegen::CompiledKernels kernels = CompileKernels(
        lowered.functions, std::get<codegen::CudaTarget>(compiled.target), compiled.threads);
    plan.backend = runtime::MakeCudaBackend(std::move(kernels.code));
    plan.signature.takes_device_memory = true;
    std::ranges::move(kernels.resources, std::back_inserter(compiled.resources));
  }
  return plan;
}

runtime::Flow CompileFlow(const hlir::Graph& graph, Compiled& compiled) {
  runtime::Flow flow = MakeFlow(
      graph, [&](hlir::Graph segment) { return CompileGraph(std::move(segment), compiled); });
  const auto* gpu = std::get_if<codegen::CudaTarget>(&compiled.target);
  if (!gpu) {
    flow.machine = runtime::MakeCpuMachine(compiled.threads);
    return flow;
  }
  std::set<std::pair<Routine, DType>> routines;
  for (const hlir::Call& call : graph.calls) {
    if (!IsKernel(call.routine)) continue;
    for (const auto& needed : runtime::KernelsNeededBy(call.routine, call.operands[0]->dtype))
      routines.insert(needed);
  }
  flow.machine = runtime::MakeCudaMachine(codegen::CompileRoutines(routines, *gpu));
  flow.signature.takes_device_memory = true;
  return flow;
}

}  // namespace

Lowered Lower(hlir::Graph graph, const Compiled& options) {
  const auto* cpu = std::get_if<codegen::CpuTarget>(&options.target);
  Lowered lowered{.graph = std::move(graph)};
  hlir::Optimize(lowered.graph, options.fuse);
  lowered.kernels = options.fuse ? hlir::Fuse(lowered.graph, cpu ? 1 : hlir::kLeastGpuRows)
                                 : hlir::LeaveUnfused(lowered.graph);
  hlir::CpuSetting setting{cpu ? cpu->vector_bytes : 0, options.threads};
  for (const hlir::Constant& constant : lowered.graph.constants)
    setting.constants.insert(constant.buffer);
  for (const hlir::Definition& definition : lowered.graph.definitions) {
    if (definition.contracts) continue;
    for (const ir::Expr load : definition.Loads()) setting.read_unpacked.insert(load->buffer);
  }
  for (const hlir::Kernel& kernel : lowered.kernels) {
    lowered.schedules.push_back(cpu ? hlir::ScheduleForCpu(kernel, setting)
                                    : hlir::ScheduleForGpu(kernel));
    for (const hlir::Variant& variant : lowered.schedules.back()) {
      for (const hlir::Step& step : variant.steps) {
        lowered.functions.push_back(cpu ? codegen::PrepareFunction(step.tasks, *cpu)
                                        : codegen::PrepareKernel(step.tasks, step.narrow));
        lowered.functions.back().label =
            fmt::format("Kernel {}: {}", lowered.schedules.size() - 1,
                        &step == variant.steps.data() ? variant.summary : "combines the chunks");
      }
    }
  }
  lowered.packings = std::move(setting.packings);
  for (const hlir::Packing& packing : lowered.packings)
    lowered.functions.push_back(codegen::PrepareFunction(packing.step.tasks, *cpu));
  return lowered;
}

std::vector<std::variant<Lowered, hlir::Call>> LowerPhases(const Compiled& compiled) {
  hlir::Graph graph = hlir::Decompose(compiled.program.data());
  std::vector<std::variant<Lowered, hlir::Call>> phases;
  if (graph.IsStraightLine()) {
    phases.emplace_back(Lower(std::move(graph), compiled));
    return phases;
  }
  // An empty graph keeps the calls' buffers alive.
  phases.emplace_back(Lowered{.graph = {.context = graph.context}});
  for (hlir::Phase& phase : Split(graph)) {
    if (auto* segment = std::get_if<hlir::Segment>(&phase)) {
      phases.emplace_back(Lower(std::move(segment->graph), compiled));
    } else {
      phases.emplace_back(std::get<hlir::CheckedCall>(phase).call);
    }
  }
  return phases;
}

Executable CompileFor(const Program& program, const Processor& target,
                      const CompileOptions& options) {
  if (options.threads < 0 || options.threads > runtime::kMaxThreads) {
    Fail("compile: threads must be in [1, {}], or 0 for the default, got {}", runtime::kMaxThreads,
         options.threads);
  }
  const int threads = options.threads > 0 ? options.threads : runtime::DefaultThreadCount();
  Compiled compiled{program, target, options.fuse, threads};
  hlir::Graph graph = hlir::Decompose(program.data());
  if (graph.IsStraightLine()) {
    compiled.runnable = CompileGraph(std::move(graph), compiled);
  } else {
    compiled.runnable = CompileFlow(graph, compiled);
  }
  return Executable(std::make_shared<Compiled>(std::move(compiled)));
}

Executable Compile(const Program& program, const CompileOptions& options) {
  return CompileFor(program, Resolve(options.target), options);
}

}  // namespace tenfuse
