#include "frontend/lowering.h"

#include <set>

#include "codegen/cuda/kernel.h"
#include "codegen/cuda/module.h"
#include "codegen/x86/jit.h"
#include "frontend/explain.h"
#include "frontend/flow_plan.h"
#include "hlir/fusion.h"
#include "hlir/gpu/schedule.h"
#include "hlir/passes.h"
#include "ir/print.h"
#include "support/text.h"

namespace tenfuse {
namespace {

LoweredProgram::Kernel Describe(const hlir::Kernel& kernel, std::span<const std::string> names) {
  std::set<int> operations;
  for (const hlir::Stage& stage : kernel.stages)
    operations.insert(stage.definition->operations.begin(), stage.definition->operations.end());
  LoweredProgram::Kernel described{&kernel, {operations.begin(), operations.end()}};
  for (const int each : operations) described.operators.push_back(names[each]);
  if (operations.empty()) described.operators = {"copy"};
  return described;
}

void ScheduleKernels(Lowered& lowered, const Settings& settings) {
  const codegen::CpuTarget* cpu = settings.cpu();
  hlir::CpuSetting setting{cpu ? cpu->vector_bytes : 0, settings.threads};
  for (const hlir::Constant& constant : lowered.graph.constants)
    setting.constants.insert(constant.buffer);
  for (const hlir::Definition& definition : lowered.graph.definitions) {
    if (definition.contracts) continue;
    for (const ir::Expr load : definition.Loads()) setting.read_unpacked.insert(load->buffer);
  }
  for (const hlir::Kernel& kernel : lowered.kernels) {
    if (!settings.knobs.empty())
      setting.knobs = settings.knobs[lowered.first_kernel + lowered.schedules.size()];
    lowered.schedules.push_back(cpu ? ScheduleForCpu(kernel, setting) : ScheduleForGpu(kernel));
  }
  lowered.packings = std::move(setting.packings);
}

// Profilers and debuggers show the names, such as tenfuse_kernel3_scale_softmax_0.
void PrepareFunctions(Lowered& lowered, const codegen::CpuTarget* cpu,
                      std::span<const LoweredProgram::Kernel> kernels) {
  constexpr size_t kMostNamedOperators = 4;
  for (size_t i = 0; i < lowered.kernels.size(); ++i) {
    const size_t number = lowered.first_kernel + i;
    const std::span operators = kernels[number].operators;
    const std::string stem =
        Join(operators.first(std::min(operators.size(), kMostNamedOperators)), "_");
    const size_t first = lowered.functions.size();
    for (const hlir::Variant& variant : lowered.schedules[i]) {
      for (const hlir::Step& step : variant.steps) {
        codegen::Function function = cpu ? codegen::PrepareFunction(step.tasks, *cpu)
                                         : codegen::PrepareKernel(step.tasks, step.narrow);
        function.name =
            fmt::format("tenfuse_kernel{}_{}_{}", number, stem, lowered.functions.size() - first);
        function.label =
            fmt::format("Kernel {}: {}", number,
                        &step == variant.steps.data() ? variant.summary : "combines the chunks");
        lowered.functions.push_back(std::move(function));
      }
    }
  }
  for (const hlir::Packing& packing : lowered.packings) {
    lowered.functions.push_back(codegen::PrepareFunction(packing.step.tasks, *cpu));
    lowered.functions.back().name = fmt::format("tenfuse_pack{}", packing.buffer->id);
  }
}

void AddPhase(LoweredProgram& program, hlir::Graph graph, const Settings& settings, Dump& dump) {
  const codegen::CpuTarget* cpu = settings.cpu();
  Lowered lowered{std::move(graph), static_cast<int>(program.kernels.size())};
  const auto describe = [&] { return ExplainKernels(program, lowered, true); };
  hlir::Optimize(lowered.graph, settings.fuse, cpu != nullptr, dump);
  lowered.kernels = settings.fuse ? hlir::Fuse(lowered.graph, cpu ? 1 : hlir::kLeastGpuRows)
                                  : hlir::LeaveUnfused(lowered.graph);
  for (const hlir::Kernel& kernel : lowered.kernels)
    program.kernels.push_back(Describe(kernel, program.operation_names));
  dump.After("fuse", describe);
  ScheduleKernels(lowered, settings);
  dump.After("schedule", describe);
  PrepareFunctions(lowered, cpu, program.kernels);
  dump.After("prepare functions", [&] {
    return Join(lowered.functions, "", [](const codegen::Function& function) {
      return function.name + ":\n" + ToString(ir::Block{function.tasks}, 2);
    });
  });
  program.phases.emplace_back(std::move(lowered));
}

}  // namespace

LoweredProgram Lower(const hlir::ProgramData& program, const Settings& settings, Dump dump) {
  hlir::Graph graph = hlir::Decompose(program);
  dump.After("decompose", [&] { return ToString(graph); });
  LoweredProgram lowered{graph.context, graph.operation_names};
  if (graph.IsStraightLine()) {
    AddPhase(lowered, std::move(graph), settings, dump);
    return lowered;
  }
  std::vector<hlir::Phase> phases = Split(graph);
  lowered.flow = MakeFlow(graph, phases);
  for (size_t i = 0; i < phases.size(); ++i) {
    if (auto* segment = std::get_if<hlir::Segment>(&phases[i])) {
      AddPhase(lowered, std::move(segment->graph), settings, dump);
      continue;
    }
    const hlir::Call& call = std::get<hlir::CheckedCall>(phases[i]).call;
    lowered.flow->instructions[i].plan.first_kernel = static_cast<int>(lowered.kernels.size());
    if (MovesData(call.routine))
      lowered.kernels.push_back({nullptr, {call.operation}, {call.user}});
    lowered.phases.emplace_back(call);
  }
  return lowered;
}

std::string PrintSource(const LoweredProgram& program, const Settings& settings) {
  std::vector<codegen::Function> functions;
  for (const auto& phase : program.phases) {
    if (const auto* lowered = std::get_if<Lowered>(&phase))
      functions.append_range(lowered->functions);
  }
  return settings.cpu() ? PrintLlvm(functions, *settings.cpu()) : PrintCuda(functions);
}

}  // namespace tenfuse
