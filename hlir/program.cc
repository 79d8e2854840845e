#include "hlir/program.h"

#include "hlir/operator.h"
#include "support/check.h"

namespace tenfuse::hlir {
namespace {

std::vector<bool> NeededOperations(const ProgramData& program) {
  size_t end = 0;
  for (const Operation& operation : program.operations) end += operation.result_count;
  std::vector<bool> needed_values(end);
  for (const ValueId output : program.outputs) needed_values[output.number] = true;
  std::vector<bool> needed(program.operations.size());
  for (size_t i = needed.size(); i-- > 0;) {
    const Operation& operation = program.operations[i];
    needed[i] = operation.name == "create_input";
    for (size_t k = 0; k < operation.result_count; ++k) {
      if (needed_values[--end]) needed[i] = true;
    }
    for (const Argument& operand : operation.operands) {
      const auto* id = std::get_if<ValueId>(&operand);
      if (id && needed[i]) needed_values[id->number] = true;
    }
    if (!needed[i]) continue;
    for (const size_t source : SourcesOf(operation)) needed_values[source] = true;
  }
  return needed;
}

}  // namespace

std::string DataSymbolName(size_t value_number, size_t count) {
  return fmt::format("?{}.{}", value_number, count);
}

std::vector<size_t> SourcesOf(Index size) {
  if (size.IsConstant()) return {};
  std::vector<size_t> sources;
  for (const Expr symbol : Collect(Expr(size.node()), Op::kSymbol)) {
    const std::string& name = SymbolName(symbol.node());
    if (name.starts_with('?') && name.find('.') != std::string::npos)
      sources.push_back(std::strtoull(&name[1], nullptr, 10));
  }
  return sources;
}

Indices SizesIn(const Operation& operation) {
  Indices sizes;
  const auto add = [&](const Argument& argument) {
    if (const auto* size = std::get_if<Index>(&argument)) sizes.push_back(*size);
    if (const auto* list = std::get_if<Indices>(&argument)) sizes.append_range(*list);
  };
  for (const Argument& operand : operation.operands) add(operand);
  for (const auto& [name, value] : operation.attributes) add(value);
  return sizes;
}

std::vector<size_t> SourcesOf(const Operation& operation) {
  std::vector<size_t> sources;
  for (const Index size : SizesIn(operation)) sources.append_range(SourcesOf(size));
  return sources;
}

bool IsNewerThan(Index size, size_t value_number) {
  return std::ranges::any_of(SourcesOf(size),
                             [&](size_t source) { return source >= value_number; });
}

Operation MapSizes(Operation operation, const std::function<Index(Index)>& change) {
  const auto map = [&](Argument& argument) {
    if (auto* size = std::get_if<Index>(&argument)) *size = change(*size);
    if (auto* sizes = std::get_if<Indices>(&argument))
      std::ranges::transform(*sizes, sizes->begin(), change);
  };
  for (Argument& operand : operation.operands) map(operand);
  for (auto& [name, value] : operation.attributes) map(value);
  return operation;
}

Graph Decompose(const ProgramData& program) {
  Graph graph;
  std::vector<Value> values;
  const std::vector<bool> needed = NeededOperations(program);
  for (size_t i = 0; i < needed.size(); ++i) {
    Operation operation = program.operations[i];
    if (!needed[i]) {
      graph.operation_names.emplace_back();
      values.resize(values.size() + operation.result_count);
      continue;
    }
    operation = MapSizes(std::move(operation),
                         [&](Index size) { return ir::Import(*graph.context, size); });
    Values results = Apply(graph, operation, values);
    if (results.size() != operation.result_count)
      Fail("{}: has {} results, not {}", operation.name, results.size(), operation.result_count);
    std::ranges::move(results, std::back_inserter(values));
  }
  for (const ValueId id : program.outputs) {
    const Value& value = values[id.number];
    graph.output_kinds.push_back(value.kind);
    for (const Value& part : value.kind == Kind::kRows ? value.parts : Values{value}) {
      if (!part.buffer) Fail("an index or element cannot be used outside its compute body");
      graph.outputs.push_back({part.buffer, part.buffer->shape});
    }
  }
  return graph;
}

std::string ToString(const Argument& argument) {
  struct Printer {
    std::string operator()(ValueId id) const { return fmt::format("%{}", id.number); }
    std::string operator()(bool value) const { return value ? "true" : "false"; }
    std::string operator()(Index value) const { return ir::ToString(value); }
    std::string operator()(uint64_t value) const { return std::to_string(value); }
    std::string operator()(double value) const { return fmt::format("{}", value); }
    std::string operator()(const std::string& value) const { return "'" + value + "'"; }
    std::string operator()(DType value) const { return std::string(Name(value)); }
    std::string operator()(const Indices& value) const { return ir::ToString(value); }
    std::string operator()(const std::shared_ptr<ConstantData>&) const { return "..."; }
  };
  return std::visit(Printer(), argument);
}

std::string ToString(const ProgramData& program) {
  std::string text = fmt::format("program {}:\n", program.name);
  size_t next = 0;
  for (const Operation& operation : program.operations) {
    std::vector<std::string> results(operation.result_count);
    for (std::string& result : results) result = ToString(ValueId{next++});
    if (operation.name.empty()) continue;
    std::vector<std::string> arguments;
    arguments.reserve(operation.operands.size() + operation.attributes.size());
    for (const Argument& operand : operation.operands) arguments.push_back(ToString(operand));
    for (const auto& [name, value] : operation.attributes) {
      arguments.push_back(name + "=" + ToString(value));
    }
    text += fmt::format("  {} = {}({})\n", Join(results), operation.name, Join(arguments));
  }
  return text + "  return " + Join(program.outputs, ", ", [](ValueId id) { return ToString(id); }) +
         "\n";
}

}  // namespace tenfuse::hlir
