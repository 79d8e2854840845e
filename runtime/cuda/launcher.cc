#include "runtime/cuda/launcher.h"

#include <algorithm>

namespace tenfuse::runtime::cuda {
namespace {

constexpr size_t kLeastKernelsInGraph = 4;
// One for each choice of variants that has come up. Making one costs many launches.
constexpr size_t kMostGraphs = 8;

// The driver copies the arguments before it returns.
template <typename Use>
void WithNode(const KernelCall& call, Use use) {
  std::vector<void*> pointers;
  pointers.reserve(call.arguments.size());
  for (const int64_t& argument : call.arguments)
    pointers.push_back(const_cast<int64_t*>(&argument));
  use(KernelNode{.function = call.function,
                 .grid = {call.blocks, 1, 1},
                 .block = {call.threads_x, call.threads_y, 1},
                 .arguments = pointers.data()});
}

}  // namespace

Launcher::Graph::Graph(std::span<const KernelCall> calls)
    : calls(calls.begin(), calls.end()),
      graph(nullptr, TheDriver().cuGraphDestroy.unchecked),
      executable(nullptr, TheDriver().cuGraphExecDestroy.unchecked) {
  Handle made = nullptr;
  TheDriver().cuGraphCreate(&made, 0);
  graph.reset(made);
  for (const KernelCall& call : calls) {
    WithNode(call, [&](const KernelNode& node) {
      TheDriver().cuGraphAddKernelNode(&made, graph.get(), nodes.empty() ? nullptr : &nodes.back(),
                                       nodes.empty() ? 0 : 1, &node);
    });
    nodes.push_back(made);
  }
  TheDriver().cuGraphInstantiateWithFlags(&made, graph.get(), 0);
  executable.reset(made);
}

// Launches that are queued already keep the arguments that they had.
void Launcher::Graph::Update(std::span<const KernelCall> next) {
  for (size_t i = 0; i < calls.size(); ++i) {
    if (calls[i] == next[i]) continue;
    WithNode(next[i], [&](const KernelNode& node) {
      TheDriver().cuGraphExecKernelNodeSetParams(executable.get(), nodes[i], &node);
    });
    calls[i] = next[i];
  }
}

bool Launcher::LaunchAsGraph(std::span<const KernelCall> calls, Handle stream) {
  const std::scoped_lock lock(mutex_);
  auto found = std::ranges::find_if(graphs_, [&](const Graph& graph) {
    return std::ranges::equal(graph.calls, calls, {}, &KernelCall::function, &KernelCall::function);
  });
  if (found == graphs_.end()) {
    if (graphs_.size() == kMostGraphs) return false;
    found = graphs_.emplace(found, calls);
  }
  found->Update(calls);
  TheDriver().cuGraphLaunch(found->executable.get(), stream);
  return true;
}

void Launcher::Launch(std::span<const KernelCall> calls, const Queue& queue) {
  // A graph cannot be launched into one that the caller is capturing.
  if (calls.size() >= kLeastKernelsInGraph && !queue.IsCapturing() &&
      LaunchAsGraph(calls, queue.stream()))
    return;
  for (const KernelCall& call : calls) {
    WithNode(call, [&](const KernelNode& node) {
      TheDriver().cuLaunchKernel(call.function, call.blocks, 1, 1, call.threads_x, call.threads_y,
                                 1, 0, queue.stream(), node.arguments, nullptr);
    });
  }
}

}  // namespace tenfuse::runtime::cuda
