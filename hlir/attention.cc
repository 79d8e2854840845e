#include "hlir/attention.h"

#include <set>
#include <unordered_set>
#include <utility>

#include "hlir/contraction.h"

namespace tenfuse::hlir {
namespace {

constexpr size_t kMaxStages = 24;

class Finder {
 public:
  explicit Finder(const Graph& graph) : graph_(graph) {
    for (const Definition& reader : graph.definitions) {
      for (const Expr load : reader.Loads()) readers_[load->buffer].insert(&reader);
    }
  }

  std::vector<Kernel> Run() {
    std::vector<Kernel> kernels;
    for (const Definition& scores : graph_.definitions) {
      if (!scores.contracts || taken_.contains(&scores)) continue;
      std::optional<Kernel> kernel = StartingAt(scores);
      if (!kernel || !IsAttention(*kernel)) continue;
      for (const Stage& stage : kernel->stages) taken_.insert(stage.definition);
      kernels.push_back(std::move(*kernel));
    }
    return kernels;
  }

 private:
  // Takes in each reader of the scores, and theirs in turn, as far as the second contraction.
  std::optional<Kernel> StartingAt(const Definition& scores) {
    const std::optional<Contraction> first = AsContraction(scores);
    if (!first || !first->windows.empty()) return {};
    Kernel kernel{.stages = {{&scores}}};
    for (const Index axis : AxesOf(*graph_.context, scores.buffer->shape)) {
      if (std::ranges::contains(first->columns, axis)) continue;
      kernel.extents.push_back(axis.extent());
      kernel.stages[0].outer.push_back(axis.id());
    }
    size_t inner = 1;  // The stages that do not depend on the second contraction come first.
    std::set<const Definition*> waiting = readers_[scores.buffer];
    while (!waiting.empty()) {
      const Definition* next = waiting.extract(waiting.begin()).value();
      const std::optional<Stage> stage = InStep(kernel, *next);
      if (!stage || next->scan || taken_.contains(next) || kernel.stages.size() == kMaxStages)
        return {};
      const bool later =
          next->contracts ||
          std::ranges::any_of(std::span(kernel.stages).subspan(inner), [&](const Stage& each) {
            return next->body.Reads(each.definition->buffer);
          });
      kernel.stages.insert(
          later ? kernel.stages.end() : kernel.stages.begin() + std::ptrdiff_t(inner++), *stage);
      if (!later) waiting.insert(readers_[next->buffer].begin(), readers_[next->buffer].end());
    }
    return LastContraction(kernel) == inner ? std::optional(kernel) : std::nullopt;
  }

  // The stage, if each of its rows reads only that row of the kernel's.
  static std::optional<Stage> InStep(const Kernel& kernel, const Definition& definition) {
    Stage stage{&definition};
    for (const Expr load : definition.Loads()) {
      const Stage* writer = kernel.Find(load->buffer);
      if (!writer) continue;
      std::vector<int> outer;
      for (const int place : writer->outer) {
        const Index index = load.indices()[place];
        if (!index.Is(Op::kVar) || std::cmp_greater_equal(index.id(), definition.rank()) ||
            index.extent() != kernel.extents[outer.size()] ||
            std::ranges::contains(outer, index.id())) {
          return {};
        }
        outer.push_back(index.id());
      }
      if (!stage.outer.empty() && stage.outer != outer) return {};
      stage.outer = outer;
    }
    return stage;
  }

  bool IsAttention(const Kernel& kernel) {
    const size_t last = LastContraction(kernel).value_or(0);
    const Stage& result = kernel.stages[last];
    const std::optional<Contraction> first = AsContraction(*kernel.stages[0].definition);
    const std::optional<Contraction> second = AsContraction(*result.definition);
    if (!first || !second || !second->windows.empty() || !EpiloguePoints(kernel, last) ||
        second->columns.size() + kernel.extents.size() != result.definition->rank() ||
        std::ranges::find_first_of(second->columns, result.outer, {}, &Index::id) !=
            second->columns.end()) {
      return false;
    }
    const Definition* latest = std::ranges::max(kernel.stages, {}, &Stage::definition).definition;
    bool takes_maximum = false;
    for (const Stage& stage : kernel.stages) {
      const Definition& each = *stage.definition;
      if (second->right.Reads(each.buffer) || (&stage < &result && graph_.IsOutput(each.buffer)))
        return false;
      for (const Definition* reader : readers_[each.buffer]) {
        if (reader < latest && !kernel.Find(reader->buffer)) return false;
      }
      takes_maximum |= each.combine == Op::kLarger || each.combine == Op::kMax;
    }
    // Other pairs of products tend to have large weights, which each thread would copy whole.
    return takes_maximum;
  }

  const Graph& graph_;
  std::unordered_map<const Buffer*, std::set<const Definition*>> readers_;
  std::unordered_set<const Definition*> taken_;
};

}  // namespace

std::vector<Kernel> FindAttention(const Graph& graph) { return Finder(graph).Run(); }

}  // namespace tenfuse::hlir
