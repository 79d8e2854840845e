// The first half of fusion: which maps vanish into their readers. What is left goes to fusion.h.
#include <unordered_set>

#include "hlir/contraction.h"
#include "hlir/passes.h"

namespace tenfuse::hlir {
namespace {

// Costs are those of ir::TotalCost.
constexpr int kViewCost = 2;
constexpr int kCheapCost = 6;          // About what keeping a value and loading it again costs.
constexpr int kMaxRecomputation = 12;  // Over all readers.
constexpr int kMaxRecomputationInStencil = 32;
constexpr int kHiddenByMemory = 24;  // What a map can spend per element while it waits for data.
constexpr int kHiddenByProduct = 48;
constexpr int kMaxBodyCost = 256;   // Bounds compile time and the depth of recursion.
constexpr int kMaxIndexDepth = 16;  // Indices cost nothing to compute, but much to reason about.
constexpr size_t kMaxListedOperations = 256;

struct Use {
  const Definition* reader;
  Expr load;
};

// The most divisions, clamps and conditions that lie within each other around a variable.
int IndexDepth(Expr body) {
  std::unordered_map<const ir::Node*, int> depths;
  int deepest = 0;
  for (const Expr node : PostOrder(body)) {
    const bool is_index = IsAlgebra(node.op()) || node.dtype() == Bool();
    if (!is_index || node->uses.empty() || node.Is(Op::kVar)) continue;
    int depth = 0;
    for (const ir::Node* operand : node->operands) depth = std::max(depth, depths[operand]);
    depths[node.node()] = depth += !node.Is(Op::kSum) && !node.Is(Op::kProduct);
    deepest = std::max(deepest, depth);
  }
  return deepest;
}

class Inliner {
 public:
  Inliner(Graph& graph, bool duplicate) : graph_(graph), duplicate_(duplicate) {
    for (const Definition& reader : graph.definitions) {
      if (reader.IsReduction()) reductions_.insert(reader.buffer);
      for (const Expr load : reader.Loads()) {
        uses_[load->buffer].push_back({&reader, load});
        if (reductions_.contains(load->buffer) && load->buffer->shape == reader.buffer->shape)
          finishing_.insert(reader.buffer);
      }
    }
    for (const Output& output : graph.outputs) uses_.erase(output.buffer);
  }

  void Run() {
    for (Definition& definition : graph_.definitions) {
      std::vector<const Definition*> sources;
      definition.body = ReplaceLoads(definition.body, [&](Expr load) {
        const auto found = inlined_.find(load->buffer);
        if (found == inlined_.end()) return Expr();
        const Definition& source = *sources.emplace_back(found->second);
        return Guarded(Substitute(source.body, source.Axes(), load.indices()), load.guard());
      });
      NoteOperations(definition, sources);
      if (ShouldInline(definition)) inlined_[definition.buffer] = &definition;
    }
    RemoveDeadCode(graph_);
  }

 private:
  static void NoteOperations(Definition& definition, std::span<const Definition*> sources) {
    std::vector<int>& operations = definition.operations;
    for (const Definition* source : sources) {
      operations.append_range(source->operations);
    }
    std::ranges::sort(operations);
    operations.erase(std::unique(operations.begin(), operations.end()), operations.end());
    operations.resize(std::min(operations.size(), kMaxListedOperations));
  }

  bool ShouldInline(const Definition& map) {
    const std::vector<Use>& uses = uses_[map.buffer];
    if (!map.IsMap() || map.IsPinned() || uses.empty()) return false;
    if (IndexDepth(map.body) > kMaxIndexDepth) return false;
    const int cost = TotalCost(map.body);
    const int copies = static_cast<int>(uses.size()) - 1;
    if (copies > 0 && !duplicate_) return false;
    const int most = FeedsStencil(map, uses) ? kMaxRecomputationInStencil : kMaxRecomputation;
    if (cost > kMaxBodyCost || (cost > kViewCost && cost * copies > most)) return false;
    return std::ranges::all_of(uses, [&](const Use& use) {
      return use.reader->pin != Pin::kCopy &&
             (use.reader->Work() <= map.Work() || MayRepeat(map, cost, use));
    });
  }

  // A conversion or padding of one tensor, which one map reads at several places. They could not
  // share a kernel, so it would make a trip through memory.
  static bool FeedsStencil(const Definition& map, std::span<const Use> uses) {
    return map.Loads().size() == 1 && uses[0].reader->IsMap() &&
           std::ranges::count(uses, uses[0].reader, &Use::reader) == std::ssize(uses);
  }

  // The reader broadcasts the map, so it would evaluate each element many times.
  bool MayRepeat(const Definition& map, int cost, const Use& use) const {
    if (cost <= 1) return true;
    // What follows a reduction can share its kernel, where it runs once.
    const auto reads_any = [&](const std::unordered_set<const Buffer*>& buffers) {
      return std::ranges::any_of(map.Loads(),
                                 [&](Expr load) { return buffers.contains(load->buffer); });
    };
    if (reads_any(reductions_)) return false;
    // A contraction computes a block of its factor once, for many products.
    if (cost > kViewCost && AsContraction(*use.reader))
      return cost <= kHiddenByProduct && !reads_any(finishing_);
    if (cost <= kCheapCost) return true;
    if (use.reader->IsReduction()) return false;
    const bool hoisted = use.reader->rank() == 0 || !use.load.Uses(use.reader->Axes().back());
    return hoisted || cost <= kHiddenByMemory;
  }

  Graph& graph_;
  bool duplicate_;
  std::unordered_set<const Buffer*> reductions_;
  std::unordered_set<const Buffer*> finishing_;  // Such as a mean, which finishes a sum.
  std::unordered_map<const Buffer*, std::vector<Use>> uses_;
  std::unordered_map<const Buffer*, const Definition*> inlined_;
};

}  // namespace

void InlineSingleUses(Graph& graph) { Inliner(graph, false).Run(); }
void InlineCheapMaps(Graph& graph) { Inliner(graph, true).Run(); }

}  // namespace tenfuse::hlir
