#include "frontend/onnx/scope.h"

#include <tenfuse/onnx.h>

#include "frontend/onnx/operators.h"

namespace tenfuse::onnx {
namespace {

// Functions that call functions can stand for exponentially many nodes.
constexpr int64_t kMaxNodes = 500'000;

std::string SourceOf(const Inputs& inputs) {
  for (const std::optional<Value>& input : inputs) {
    if (input && !input->source.empty()) return input->source;
  }
  return "";
}

Values Apply(const Operator& op, Node& node) {
  Values results = op.translate(node);
  node.RequireAllRead();
  Fold({op.folding, Retranslation(op.translate, node), node.inputs,
        op.folding == Folding::kJoins ? node.inputs.size() : 1, node.Flag("fmod") ? "" : node.op()},
       results);
  for (Value& result : results) {
    if (!result.IsKnown() && result.source.empty()) result.source = SourceOf(node.inputs);
  }
  return results;
}

}  // namespace

void Scope::Bind(const std::string& name, Value value) { values_[name] = std::move(value); }

std::optional<Value> Scope::Find(const std::string& name) const {
  if (name.empty()) return {};
  if (const auto found = values_.find(name); found != values_.end()) return found->second;
  if (!outer_) Fail("'{}' is used before any input, initializer or node defines it", name);
  return outer_->Find(name);
}

Attributes Scope::Resolve(const Attributes& attributes) const {
  Attributes resolved;
  for (const auto& [name, value] : attributes) {
    const auto* reference = std::get_if<Reference>(&value);
    if (!reference) {
      resolved[name] = value;
    } else if (!given_) {
      Fail("attribute '{}' is a reference outside any function", name);
    } else if (given_->contains(reference->name)) {
      resolved[name] = given_->at(reference->name);
    }
  }
  return resolved;
}

Values Scope::Run(const Graph& graph) {
  for (const StoredNode& node : graph.nodes) {
    const auto within = [&](const Error& error) {
      return fmt::format("node '{}' ({}): {}", node.name, node.op, error.what());
    };
    try {
      Translate(node);
    } catch (const ConstantNeeded& error) {
      throw ConstantNeeded(within(error), error.input());
    } catch (const Error& error) {
      throw Error(within(error));
    }
  }
  Values outputs;
  for (const Declaration& output : graph.outputs) {
    const std::optional<Value> value = Find(output.name);
    if (!value) Fail("output '{}' has no value", output.name);
    outputs.push_back(*value);
  }
  return outputs;
}

void Scope::Translate(const StoredNode& stored) {
  if (++import_.node_count > kMaxNodes) Fail("the model expands to over {} nodes", kMaxNodes);
  Inputs inputs;
  for (const std::string& name : stored.inputs) inputs.push_back(Find(name));
  Node node(import_.b, *this, stored, std::move(inputs));
  const auto op = Operators().find(stored.op);
  const Values results = op != Operators().end()
                             ? Apply(op->second, node)
                             : Call(import_.model.functions.at(stored.op), node);
  for (size_t i = 0; i < stored.outputs.size(); ++i) {
    if (!node.Wants(i)) continue;
    if (i >= results.size()) Fail("output {} is not supported", i);
    Bind(stored.outputs[i], results[i]);
  }
}

Scope Scope::Nested() const {
  if (depth_ == kMaxDepth) Fail("functions and subgraphs nest over {} deep", kMaxDepth);
  Scope nested(import_);
  nested.depth_ = depth_ + 1;
  return nested;
}

Values Scope::RunSubgraph(const Graph& graph, const Values& arguments) const {
  if (arguments.size() != graph.inputs.size())
    Fail("graph '{}' takes {} inputs, got {}", graph.name, graph.inputs.size(), arguments.size());
  Scope inner = Nested();
  inner.opset_ = opset_;
  inner.outer_ = this;
  inner.given_ = given_;
  for (const StoredTensor& stored : graph.initializers)
    inner.Bind(stored.name, weights().Load(import_.b, stored));
  for (size_t i = 0; i < arguments.size(); ++i) inner.Bind(graph.inputs[i].name, arguments[i]);
  return inner.Run(graph);
}

Values Scope::Call(const Function& function, const Node& call) const {
  const std::vector<Declaration>& parameters = function.body.inputs;
  if (call.inputs.size() > parameters.size())
    Fail("the function takes {} inputs, got {}", parameters.size(), call.inputs.size());
  Attributes given = call.attributes();
  for (const auto& [name, value] : given) {
    // It would run among the function's names, not its own.
    if (std::holds_alternative<std::shared_ptr<const Graph>>(value))
      Fail("attribute '{}' passes a graph to a function, which is not supported", name);
  }
  given.insert(function.defaults.begin(), function.defaults.end());
  Scope inner = Nested();
  if (function.opset != 0) inner.opset_ = function.opset;
  inner.given_ = &given;
  for (size_t i = 0; i < parameters.size(); ++i)
    inner.values_[parameters[i].name] = i < call.inputs.size() ? call.inputs[i] : std::nullopt;
  return inner.Run(function.body);
}

}  // namespace tenfuse::onnx
