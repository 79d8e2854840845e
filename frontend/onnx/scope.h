#pragma once

#include <unordered_map>

#include "frontend/onnx/node.h"
#include "frontend/onnx/weights.h"

namespace tenfuse::onnx {

// What the scopes of one model share.
struct Import {
  const Model& model;
  NetBuilder b;
  Weights& weights;
  int64_t node_count = 0;
};

// The names of one graph, subgraph or call of a function, whose nodes it translates in order.
class Scope {
 public:
  explicit Scope(Import& import) : import_(import), opset_(import.model.opset) {}

  void Bind(const std::string& name, Value value);
  // The graph's inputs and initializers must be bound.
  Values Run(const Graph& graph);
  Values RunSubgraph(const Graph& graph, const Values& arguments) const;

  int64_t opset() const { return opset_; }
  Weights& weights() const { return import_.weights; }
  // With each reference replaced by the caller's attribute, or left out if there is none.
  Attributes Resolve(const Attributes& attributes) const;

 private:
  Scope Nested() const;
  std::optional<Value> Find(const std::string& name) const;
  void Translate(const StoredNode& stored);
  Values Call(const Function& function, const Node& call) const;

  Import& import_;
  int64_t opset_;
  int depth_ = 0;
  const Scope* outer_ = nullptr;       // Of a subgraph, which sees its names.
  const Attributes* given_ = nullptr;  // By the innermost call.
  std::unordered_map<std::string, std::optional<Value>> values_;  // Empty for an omitted argument.
};

}  // namespace tenfuse::onnx
