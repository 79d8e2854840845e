#include "hlir/program.h"

#include "frontend/launch_plan.h"
#include "hlir/interpreter.h"
#include "support/check.h"
#include "support/text.h"

namespace tenfuse {

const std::string& Program::name() const { return data_->name; }
std::string Program::ToString() const { return hlir::ToString(*data_); }

std::vector<std::string> Program::InputNames() const {
  std::vector<std::string> names;
  for (const hlir::Operation& operation : data_->operations) {
    if (operation.name == "create_input")
      names.push_back(std::get<std::string>(operation.attributes.at("name")));
  }
  return names;
}

std::vector<Tensor> Program::OrderInputs(std::vector<Tensor> first,
                                         const std::map<std::string, Tensor>& named) const {
  const std::vector<std::string> names = InputNames();
  for (const auto& [name, tensor] : named) {
    const auto place = std::ranges::find(names, name);
    if (place == names.end()) Fail("there is no input '{}'; the inputs are {}", name, Join(names));
    if (place - names.begin() < std::ssize(first)) Fail("input '{}' is given twice", name);
  }
  while (first.size() < names.size()) {
    const auto found = named.find(names[first.size()]);
    if (found == named.end()) Fail("input '{}' is missing", names[first.size()]);
    first.push_back(found->second);
  }
  return first;
}

std::vector<Tensor> Interpret(const Program& program, const std::vector<Tensor>& inputs) {
  const hlir::Graph graph = hlir::Decompose(program.data());
  runtime::Signature signature;
  codegen::SizeSlots slots(signature);
  DescribeSignature(graph, slots, signature);
  const runtime::Sizes sizes = signature.Bind(inputs);

  hlir::Interpreter interpreter;
  std::unordered_map<const ir::Buffer*, Tensor> tensors;
  const auto shape_of = [&](const ir::Buffer* buffer) {
    Tensor::Dims shape;
    for (const ir::Index size : buffer->shape) shape.push_back(interpreter.Size(size));
    return shape;
  };
  const auto bind = [&](const ir::Buffer* buffer, const Tensor& tensor) {
    interpreter.Bind(buffer, (tensors[buffer] = tensor).data());
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const ir::Index size : graph.inputs[i]->shape) {
      if (size.Is(ir::Op::kSymbol)) interpreter.Bind(size, sizes[slots(size)]);
    }
    bind(graph.inputs[i], inputs[i].IsContiguous() ? inputs[i] : inputs[i].Clone());
  }
  for (const auto& [buffer, data] : graph.constants)
    bind(buffer, Tensor::View(buffer->dtype, data.get(), shape_of(buffer)));
  for (const hlir::Definition& definition : graph.definitions) {
    const ir::Buffer* buffer = definition.buffer;
    interpreter.Run(definition,
                    (tensors[buffer] = Tensor::Empty(buffer->dtype, shape_of(buffer))).data());
  }
  std::vector<Tensor> outputs;
  outputs.reserve(graph.outputs.size());
  for (const hlir::Output& output : graph.outputs)
    outputs.push_back(tensors[output.buffer].Clone());
  return outputs;
}

}  // namespace tenfuse
