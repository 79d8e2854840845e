#include <tenfuse/program.h>

#include "frontend/flow_plan.h"
#include "frontend/launch_plan.h"
#include "hlir/interpreter.h"
#include "hlir/program.h"
#include "runtime/cpu/routines.h"

namespace tenfuse {
namespace {

using runtime::Plan;
using runtime::Sizes;

// Runs a graph as it was decomposed, with no pass and no schedule.
class InterpretingBackend final : public runtime::Backend {
 public:
  explicit InterpretingBackend(hlir::Graph graph) : graph_(std::move(graph)) {}

  Tensor NewOutput(DType dtype, Tensor::Dims shape, std::span<const Tensor>,
                   Stream) const override {
    return Tensor::Empty(dtype, std::move(shape));
  }
  int64_t ScratchBytes(const Plan::Step&, const Sizes&) const override { return 0; }

  void Run(const Plan& plan, const Sizes& sizes, std::span<const Tensor> inputs,
           std::span<const Tensor> outputs, Stream) const override {
    hlir::Interpreter interpreter;
    for (const auto& [slot, number] : plan.signature.symbols)
      interpreter.Bind(graph_.context->symbols()[number], sizes[slot]);
    std::unordered_map<const ir::Buffer*, Tensor> tensors;
    const auto shape_of = [&](const ir::Buffer* buffer) {
      Tensor::Dims shape;
      for (const ir::Index size : buffer->shape) shape.push_back(interpreter.Size(size));
      return shape;
    };
    const auto bind = [&](const ir::Buffer* buffer, const Tensor& tensor) {
      interpreter.Bind(buffer, (tensors[buffer] = tensor).data());
    };
    for (size_t i = 0; i < inputs.size(); ++i)
      bind(graph_.inputs[i], inputs[i].IsContiguous() ? inputs[i] : inputs[i].Clone());
    for (const hlir::Constant& constant : graph_.constants) {
      const Tensor elements = TensorOf(*constant.elements);
      bind(constant.buffer,
           Tensor::View(elements.dtype(), elements.data(), shape_of(constant.buffer))
               .OwnedBy(std::make_shared<Tensor>(elements)));
    }
    for (const hlir::Definition& definition : graph_.definitions) {
      const ir::Buffer* buffer = definition.buffer;
      interpreter.Run(definition,
                      (tensors[buffer] = Tensor::Empty(buffer->dtype, shape_of(buffer))).data());
    }
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i].CopyFrom(tensors[graph_.outputs[i].buffer]);
  }

 private:
  hlir::Graph graph_;
};

Plan InterpretedPlan(hlir::Graph graph) {
  Plan plan;
  codegen::SizeSlots slots(plan.signature);
  DescribeSignature(graph, slots, plan.signature);
  slots(graph.context->symbols());
  plan.backend = std::make_shared<InterpretingBackend>(std::move(graph));
  return plan;
}

}  // namespace

std::vector<Tensor> Interpret(const Program& program, const std::vector<Tensor>& inputs) {
  hlir::Graph graph = hlir::Decompose(program.data());
  if (graph.IsStraightLine()) return InterpretedPlan(std::move(graph)).Run(inputs, Stream());
  std::vector<hlir::Phase> phases = Split(graph);
  runtime::Flow flow = MakeFlow(graph, phases);
  for (size_t i = 0; i < phases.size(); ++i) {
    if (auto* segment = std::get_if<hlir::Segment>(&phases[i]))
      flow.instructions[i].plan = InterpretedPlan(std::move(segment->graph));
  }
  flow.machine = runtime::MakeCpuMachine(1);
  return flow.Run(inputs, Stream());
}

}  // namespace tenfuse
