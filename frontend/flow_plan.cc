#include "frontend/flow_plan.h"

#include "frontend/launch_plan.h"

namespace tenfuse {
namespace {

using ir::Buffer;
using runtime::Flow;

class FlowMaker {
 public:
  explicit FlowMaker(const hlir::Graph& graph) : graph_(graph) {
    codegen::SizeSlots slots(flow_.signature);
    DescribeSignature({.context = graph.context, .inputs = graph.inputs}, slots, flow_.signature);
    Registers(graph.inputs);
  }

  void Add(const hlir::Segment& segment) {
    Flow::Instruction& instruction = flow_.instructions.emplace_back();
    instruction.operands = Registers(segment.graph.inputs);
    instruction.results = Registers(segment.results);
  }

  void Add(const hlir::CheckedCall& checked) {
    const hlir::Call& call = checked.call;
    const size_t place = flow_.instructions.size();
    Flow::Instruction& instruction = flow_.instructions.emplace_back(
        Flow::Instruction{.routine = call.routine, .user = call.user});
    hlir::Graph interface{.context = graph_.context, .requirements = checked.requirements};
    for (const Buffer* result : call.results) {
      if (!IsKernel(call.routine) || !call.bindings.empty()) break;
      const Buffer* shown = result ? result : call.operands[0];
      interface.outputs.push_back({shown, shown->shape});
    }
    codegen::SizeSlots slots(instruction.plan.signature);
    DescribeSignature(interface, slots, instruction.plan.signature);
    instruction.sizes = slots(call.sizes);
    instruction.operands = Registers(call.operands);
    instruction.results = Registers(call.results);
    for (const auto& [symbol, result, axis] : call.bindings)
      instruction.bindings.push_back({graph_.context->NumberOf(symbol), result, axis});
    if (IsJump(call.routine)) jumps_.emplace_back(place, call.label);
    if (call.routine == Routine::kLabel) labels_[call.label] = place;
  }

  Flow Finish() {
    for (const auto& [place, label] : jumps_)
      flow_.instructions[place].destination = labels_.at(label);
    auto output = graph_.outputs.begin();
    for (const Tensor::Kind kind : graph_.output_kinds) {
      std::vector<const Buffer*> parts(kind == Tensor::Kind::kRows ? 3 : 1);
      for (const Buffer*& part : parts) part = output++->buffer;
      flow_.outputs.push_back({kind, parts[parts.size() / 2]->dtype, Registers(parts)});
    }
    flow_.register_count = static_cast<int>(registers_.size());
    flow_.symbol_count = static_cast<int>(graph_.context->symbols().size());
    PlanReleases();
    return std::move(flow_);
  }

 private:
  std::vector<int> Registers(std::span<const Buffer* const> buffers) {
    std::vector<int> numbers;
    for (const Buffer* buffer : buffers)
      numbers.push_back(buffer ? registers_.try_emplace(buffer, registers_.size()).first->second
                               : Flow::kNowhere);
    return numbers;
  }

  // A register goes after its last mention, or after the loops that would come back to it.
  void PlanReleases() {
    const size_t end = flow_.instructions.size();
    std::vector<std::pair<size_t, size_t>> lives(flow_.register_count, {end, 0});
    for (size_t place = 0; place < end; ++place) {
      for (const auto* numbers :
           {&flow_.instructions[place].operands, &flow_.instructions[place].results}) {
        for (const int each : *numbers) {
          if (each != Flow::kNowhere) lives[each] = {std::min(lives[each].first, place), place};
        }
      }
    }
    for (size_t i = 0; i < graph_.inputs.size(); ++i) lives[i].first = 0;
    for (const Flow::Output& output : flow_.outputs) {
      for (const int each : output.registers) lives[each].second = end;
    }
    for (int each = 0; each < flow_.register_count; ++each) {
      auto [first, last] = lives[each];
      for (const auto& [place, label] : jumps_) {
        const size_t start = labels_.at(label);
        if (first <= start && start <= last && last <= place) last = place + 1;
      }
      if (last < end) flow_.instructions[last].released.push_back(each);
    }
  }

  const hlir::Graph& graph_;
  Flow flow_;
  std::unordered_map<const Buffer*, int> registers_;
  std::unordered_map<const Buffer*, size_t> labels_;
  std::vector<std::pair<size_t, const Buffer*>> jumps_;
};

}  // namespace

Flow MakeFlow(const hlir::Graph& graph, std::span<const hlir::Phase> phases) {
  FlowMaker maker(graph);
  for (const hlir::Phase& phase : phases)
    std::visit([&](const auto& each) { maker.Add(each); }, phase);
  return maker.Finish();
}

}  // namespace tenfuse
