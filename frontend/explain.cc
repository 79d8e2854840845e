#include "frontend/explain.h"

#include "ir/print.h"
#include "support/text.h"

namespace tenfuse {
namespace {

std::string Traffic(const std::vector<const ir::Buffer*>& buffers) {
  ir::Index bytes = 0;
  for (const ir::Buffer* buffer : buffers)
    bytes = bytes + ir::Product(buffer->shape) * ByteSize(buffer->dtype);
  if (buffers.empty()) return "nothing";
  return fmt::format("{} ({} bytes)",
                     Join(buffers, ", ", [](const ir::Buffer* buffer) { return buffer->name; }),
                     ToString(bytes));
}

std::string Conditions(ir::Index margin) {
  if (!margin.Is(ir::Op::kLeast)) return ToString(margin) + " >= 0";
  const ir::Index second = margin.operand(1);
  return Conditions(margin.operand(0)) + (second.IsConstant() ? "" : " and " + Conditions(second));
}

// Takes the resources of its own steps from the front of `resources`.
std::string Variants(const hlir::Schedule& variants, std::span<const std::string>& resources,
                     bool verbose) {
  constexpr size_t kLongestCondition = 100;
  std::string text;
  for (const hlir::Variant& variant : variants) {
    std::string when =
        &variant == &variants.back() ? " otherwise" : " if " + Conditions(variant.margin);
    if (when.size() > kLongestCondition && !verbose) when = " where the sizes allow";
    text += fmt::format("  schedule{}: {}\n", variants.size() > 1 ? when : "", variant.summary);
    for (const hlir::Step& step : variant.steps) {
      if (!resources.empty()) {
        if (!resources[0].empty()) text += fmt::format("    {}\n", resources[0]);
        resources = resources.subspan(1);
      }
      if (verbose) text += ToString(ir::Block{step.tasks}, 4);
    }
  }
  return text;
}

std::string Names(const std::vector<const ir::Buffer*>& buffers) {
  return Join(buffers, ", ", [](const ir::Buffer* buffer) { return buffer ? buffer->name : "_"; });
}

std::string Describe(const hlir::Call& call, int kernel) {
  if (call.user.empty()) return "";
  std::string action = fmt::format("[{}] -> [{}]", Names(call.operands), Names(call.results));
  if (call.routine == Routine::kJumpUnless)
    action = fmt::format("unless {}, go to {}", Names(call.operands), call.label->name);
  if (call.routine == Routine::kJump) action = "go to " + call.label->name;
  if (call.routine == Routine::kLabel) action = "label " + call.label->name;
  for (const hlir::Binding& binding : call.bindings)
    action += ", finds " + ToString(binding.symbol);
  if (!MovesData(call.routine)) return fmt::format("{}: {}\n", call.user, action);
  return fmt::format("kernel {}: {}\n  {}\n  hand-written, so not fused with its neighbours\n",
                     kernel, call.user, action);
}

}  // namespace

std::string ExplainKernels(const LoweredProgram& program, const Lowered& lowered, bool verbose,
                           std::span<const std::string> resources) {
  std::string text;
  for (size_t i = 0; i < lowered.kernels.size(); ++i) {
    const hlir::Kernel& kernel = lowered.kernels[i];
    const size_t number = lowered.first_kernel + i;
    text += fmt::format("kernel {}: {}\n", number, Join(program.kernels[number].operators));
    text += fmt::format("  {} stage{} under the outer axes {}\n", kernel.stages.size(),
                        kernel.stages.size() == 1 ? "" : "s", ToString(kernel.extents));
    text +=
        fmt::format("  reads {}\n  writes {}\n", Traffic(kernel.Reads()), Traffic(kernel.Writes()));
    if (!lowered.schedules.empty()) text += Variants(lowered.schedules[i], resources, verbose);
    for (const std::string& refusal : kernel.refusals)
      text += fmt::format("  not fused with {}\n", refusal);
  }
  return text;
}

std::string Explain(const LoweredProgram& program, std::span<const std::string> resources,
                    bool verbose) {
  std::string text;
  for (size_t i = 0; i < program.phases.size(); ++i) {
    if (const auto* lowered = std::get_if<Lowered>(&program.phases[i])) {
      if (verbose && !lowered->graph.outputs.empty()) text += ToString(lowered->graph) + "\n";
      text += ExplainKernels(program, *lowered, verbose, resources);
      resources = resources.subspan(std::min(resources.size(), lowered->functions.size()));
    } else if (program.flow) {
      text += Describe(std::get<hlir::Call>(program.phases[i]),
                       program.flow->instructions[i].plan.first_kernel);
    }
  }
  return text;
}

}  // namespace tenfuse
