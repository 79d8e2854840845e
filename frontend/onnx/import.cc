#include <tenfuse/onnx.h>

#include <numeric>

#include "frontend/importing/missing.h"
#include "frontend/onnx/inputs.h"
#include "frontend/onnx/operators.h"

namespace tenfuse {
namespace onnx {
namespace {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 29;

void RequireOpset(int64_t opset) {
  if (opset != 0 && (opset < kOldestOpset || opset > kNewestOpset))
    Fail("opset {} is not supported; opsets {} to {} are", opset, kOldestOpset, kNewestOpset);
}

// Looks into subgraphs, and into the functions that are called.
void RequireOperators(const Model& model) {
  RequireOpset(model.opset);
  std::map<std::string, Names> missing;
  std::set<std::string> called;
  std::vector<const Graph*> graphs = {&model.graph};
  const auto add_subgraphs = [&](const Attributes& attributes) {
    for (const auto& [name, value] : attributes) {
      if (const auto* subgraph = std::get_if<std::shared_ptr<const Graph>>(&value))
        graphs.push_back(subgraph->get());
    }
  };
  for (size_t next = 0; next < graphs.size();
       ++next) {  // NOLINT(modernize-loop-convert): it grows.
    for (const StoredNode& node : graphs[next]->nodes) {
      add_subgraphs(node.attributes);
      if (Operators().contains(node.op)) continue;
      const auto function = model.functions.find(node.op);
      if (function == model.functions.end()) {
        missing[node.op].push_back(node.name);
      } else if (called.insert(node.op).second) {
        RequireOpset(function->second.opset);
        graphs.push_back(&function->second.body);
        add_subgraphs(function->second.defaults);
      }
    }
  }
  RefuseMissing(missing);
}

Program Translate(Weights weights, std::string_view subject, const OnnxOptions& options) {
  Model model = ReadModel(weights.model_contents(), subject);
  RequireOperators(model);
  Graph& graph = model.graph;
  Import import{model, NetBuilder(graph.name), weights};
  Scope scope(import);
  // Each is in memory twice while it is copied, so the largest come first.
  std::ranges::stable_sort(graph.initializers, std::greater(), [](const StoredTensor& stored) {
    return std::accumulate(stored.shape.begin(), stored.shape.end(), uint64_t{1},
                           std::multiplies());
  });
  for (const StoredTensor& stored : graph.initializers)
    scope.Bind(stored.name, weights.Load(import.b, stored));
  BindInputs(graph, options, import.b, scope);
  const Variables outputs = VariablesOf(scope.Run(graph));
  Names names;
  for (const Declaration& output : graph.outputs) names.push_back(output.name);
  return import.b.Build(outputs).WithOutputNames(names);
}

}  // namespace
}  // namespace onnx

Program FromOnnx(const std::filesystem::path& path, const OnnxOptions& options) {
  return onnx::Translate(onnx::Weights(path), "'" + path.string() + "'", options);
}

Program FromOnnx(std::span<const std::byte> bytes, const OnnxOptions& options) {
  const std::string_view contents(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return onnx::Translate(onnx::Weights(contents), "the data", options);
}

}  // namespace tenfuse
