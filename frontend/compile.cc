#include <charconv>
#include <utility>

#include "codegen/cuda/module.h"
#include "codegen/x86/jit.h"
#include "frontend/cache.h"
#include "frontend/launch_plan.h"
#include "frontend/tuning.h"
#include "runtime/cpu_count.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/routines.h"
#include "support/check.h"

namespace tenfuse {
namespace {

decltype(Settings::target) Resolve(const Target& target) {
  const std::string& name = target.name();
  if (name == "cpu") return codegen::HostCpu();
  if (name.starts_with("cpu:")) {
    codegen::CpuTarget cpu = codegen::CpuWith(name.substr(4));
    if (!HostCanRun(cpu))
      Fail("compile: this processor lacks the instructions of target '{}'", name);
    return cpu;
  }
  constexpr std::string_view kPrefix = "cuda:sm_";
  int architecture = 0;
  if (name.starts_with(kPrefix))
    std::from_chars(&name[kPrefix.size()], &name[name.size()], architecture);
  if (name == "cuda") {
    architecture = runtime::cuda::ArchitectureOf(runtime::cuda::CurrentDevice());
  } else if (name != fmt::format("{}{}", kPrefix, architecture)) {
    Fail(
        "compile: unknown target '{}'; use cpu, cpu:avx512, cpu:avx2, cpu:sse4.2, cuda, or one "
        "such as cuda:sm_90",
        name);
  }
  return codegen::GpuWith(architecture);
}

runtime::CudaCode CompileRoutines(const LoweredProgram& program, const codegen::CudaTarget& gpu) {
  std::set<std::pair<Routine, DType>> routines;
  for (const auto& phase : program.phases) {
    const auto* call = std::get_if<hlir::Call>(&phase);
    if (!call || !IsKernel(call->routine)) continue;
    for (const auto& needed : runtime::KernelsNeededBy(call->routine, call->operands[0]->dtype))
      routines.insert(needed);
  }
  return codegen::CompileRoutines(routines, gpu);
}

}  // namespace

Generated Generate(const hlir::ProgramData& program, const Settings& settings,
                   const codegen::Progress& progress) {
  LoweredProgram lowered = Lower(program, settings, Dump(Dump::IsAskedFor()));
  Dump dump(Dump::IsAskedFor());
  Generated generated{.kernel_count = static_cast<int>(lowered.kernels.size())};
  const auto* gpu = std::get_if<codegen::CudaTarget>(&settings.target);
  const ConstantSources sources(program);
  for (size_t i = 0; i < lowered.phases.size(); ++i) {
    const auto* graph = std::get_if<Lowered>(&lowered.phases[i]);
    if (!graph) continue;
    const auto report = [&](double share) {
      if (progress)
        progress((static_cast<double>(i) + share) / static_cast<double>(lowered.phases.size()));
    };
    report(0);
    runtime::Plan& plan = lowered.flow ? lowered.flow->instructions[i].plan
                                       : std::get<runtime::Plan>(generated.runnable);
    plan = MakeLaunchPlan(*graph, sources, generated.recipes.emplace_back());
    if (gpu) {
      auto [code, resources] = CompileKernels(graph->functions, *gpu, settings.threads, report);
      plan.code = std::move(code);
      plan.signature.takes_device_memory = true;
      std::ranges::move(resources, std::back_inserter(generated.resources));
    } else {
      plan.code = CompileObjects(graph->functions, *settings.cpu(), settings.threads, report);
    }
  }
  if (lowered.flow) {
    if (gpu) lowered.flow->routines = CompileRoutines(lowered, *gpu);
    lowered.flow->signature.takes_device_memory = gpu != nullptr;
    generated.runnable = std::move(*lowered.flow);
  }
  dump.After("generate code", [&] { return PrintSource(lowered, settings); });
  return generated;
}

Executable Link(const Program& program, const Settings& settings, Generated generated,
                CompileOptions options) {
  auto& [runnable, recipes, resources, kernel_count] = generated;
  LoadCode(runnable, settings.threads);
  auto recipe = recipes.begin();
  for (runtime::Plan* plan : PlansOf(runnable)) std::move(*recipe++).Fill(*plan, program.data());
  options.progress = nullptr;
  options.examples.clear();
  return Executable(std::make_shared<Compiled>(Compiled{program, std::move(options), settings,
                                                        std::move(runnable), std::move(resources),
                                                        kernel_count}));
}

Executable Compile(const Program& program, const CompileOptions& options) {
  Settings settings{Resolve(options.target), options.fuse,
                    runtime::ThreadCount("compile", options.threads)};
  const bool tunes = options.tune != 0;
  if (tunes) settings.knobs = Tune(program, settings, options);
  const auto generate = [&] {
    return Generate(program.data(), settings, tunes ? nullptr : options.progress);
  };
  Executable executable = Link(
      program, settings, ThroughCache<Generated>(program, settings, "code", generate), options);
  if (options.progress) options.progress(1);
  return executable;
}

}  // namespace tenfuse
