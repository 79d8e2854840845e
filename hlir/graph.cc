#include "hlir/graph.h"

#include "ir/print.h"
#include "support/text.h"

namespace tenfuse::hlir {
namespace {

std::string Declaration(const Buffer* buffer) {
  return fmt::format("{}: {}{}", buffer->name, Name(buffer->dtype), ToString(buffer->shape));
}

}  // namespace

Indices Definition::Extents() const {
  Indices extents = buffer->shape;
  extents.append_range(reduce_extents);
  return extents;
}

Indices Definition::Axes() const { return AxesOf(*buffer->context, Extents()); }

Indices AxesOf(ir::Context& context, std::span<const Index> extents) {
  Indices axes;
  for (const Index extent : extents) axes.push_back(context.Axis(axes.size(), extent));
  return axes;
}

const Buffer* Graph::NewTensor(DType dtype, Indices shape) {
  return context->NewBuffer(fmt::format("%{}", context->NextTensorNumber()), dtype,
                            std::move(shape));
}

std::unordered_map<const Buffer*, size_t> Graph::Positions() const {
  std::unordered_map<const Buffer*, size_t> positions;
  for (size_t i = 0; i < definitions.size(); ++i) positions[definitions[i].buffer] = i;
  return positions;
}

bool Graph::IsOutput(const Buffer* buffer) const {
  return std::ranges::find(outputs, buffer, &Output::buffer) != outputs.end();
}

Expr ReplaceLoads(Expr body, const std::function<Expr(Expr)>& replace) {
  ir::Rewriter rewrite([&](Expr e, ir::Rewriter& self) {
    if (e->uses.empty() || e->uses.front() >= 0) return e;
    if (!e.Is(Op::kLoad)) return Expr();
    const Expr load = self.WithOperandsRewritten(e);
    const Expr replacement = load.Is(Op::kLoad) ? replace(load) : Expr();
    return replacement ? replacement : load;
  });
  return rewrite(body);
}

std::string ToString(const Definition& definition) {
  std::string text = Declaration(definition.buffer) + " = ";
  if (definition.IsReduction()) {
    text += fmt::format("reduce({}) over {} of ", Name(definition.combine),
                        ToString(definition.reduce_extents));
  }
  if (definition.scan) {
    text += fmt::format("scan({}) {} axis {} of ", Name(definition.combine),
                        definition.scan->reverse ? "down" : "up", definition.scan->axis);
  }
  return text + ToString(definition.body);
}

std::string ToString(const Graph& graph) {
  std::string text;
  for (const Buffer* input : graph.inputs) text += "input " + Declaration(input) + "\n";
  for (const Constant& each : graph.constants)
    text += "constant " + Declaration(each.buffer) + "\n";
  for (const Definition& definition : graph.definitions) text += ToString(definition) + "\n";
  return text + "return " +
         Join(graph.outputs, ", ", [](const Output& output) { return output.buffer->name; }) + "\n";
}

}  // namespace tenfuse::hlir
