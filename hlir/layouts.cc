// Only the inputs and outputs have an order of axes that users see. The others take the one that
// suits the contractions: a chain of convolutions keeps its channels last.
#include <unordered_set>

#include "hlir/contraction.h"
#include "hlir/passes.h"

namespace tenfuse::hlir {
namespace {

constexpr int64_t kMostTurnedElements = 1 << 16;  // The interpreter turns them.

class LayoutChooser {
 public:
  explicit LayoutChooser(Graph& graph) : graph_(graph) {
    for (const Constant& constant : graph.constants)
      constants_[constant.buffer] = constant.elements;
  }

  void Run() {
    for (Definition& definition : graph_.definitions) {
      definition.body = ReplaceLoads(definition.body, [&](Expr load) {
        const auto moved = chosen_.find(load->buffer);
        if (moved == chosen_.end()) return Expr();
        Indices indices;
        for (const Index axis : moved->second.order) indices.push_back(load.indices()[axis.id()]);
        return ir::Load(moved->second.buffer, indices, load.guard());
      });
      if (definition.IsPinned()) continue;
      const std::optional<Contraction> product = AsContraction(definition);
      definition.contracts = product.has_value();
      if (definition.scan || graph_.IsOutput(definition.buffer)) continue;
      const std::optional<Indices> order =
          product ? OrderFor(definition, *product) : OrderOfLeader(definition);
      if (!order) continue;
      if (!std::ranges::is_sorted(*order, {}, &Index::id)) Permute(definition, *order);
      leaders_.insert(definition.buffer);
    }
    for (Definition& definition : graph_.definitions) {
      if (definition.IsReduction() && !definition.contracts && !definition.IsPinned())
        TurnWeights(definition);
    }
    RemoveDeadCode(graph_);
  }

 private:
  struct Chosen {
    const Buffer* buffer = nullptr;
    Indices order;
  };

  Indices OrderFor(const Definition& definition, const Contraction& product) const {
    // Weights that are on the right are packed once, and the other factor is then read in place.
    const bool swap = product.windows.empty() && IsContiguousAlong(product.right, product.terms) &&
                      std::ranges::all_of(Collect(product.left, Op::kLoad), [&](Expr load) {
                        return constants_.contains(load->buffer);
                      });
    Indices order = AxesOf(*graph_.context, definition.buffer->shape);
    if (!swap && product.windows.empty()) return order;
    std::ranges::stable_partition(order, [&](Index axis) {
      return std::ranges::contains(swap ? product.columns : product.rows, axis);
    });
    return order;
  }

  // That of a tensor which it reads along all its axes.
  std::optional<Indices> OrderOfLeader(const Definition& definition) const {
    Indices order = AxesOf(*graph_.context, definition.buffer->shape);
    for (const Expr load : definition.Loads()) {
      if (!leaders_.contains(load->buffer) ||
          !std::ranges::all_of(order, [&](Index axis) { return load.Uses(axis); }))
        continue;
      const Indices indices = load.indices();
      std::ranges::stable_sort(order, {}, [&](Index axis) {
        return std::ranges::find_if(indices, [&](Index index) { return index.Uses(axis); });
      });
      return order;
    }
    return {};
  }

  void Permute(Definition& definition, const Indices& order) {
    const Buffer& old = *definition.buffer;
    Indices shape;
    for (const Index axis : order) shape.push_back(axis.extent());
    definition.body = Substitute(definition.body, order, AxesOf(*graph_.context, shape));
    definition.buffer = graph_.context->NewBuffer(old.name, old.dtype, shape);
    chosen_[&old] = {definition.buffer, order};
  }

  // Vectors run along the data's last axis, so small weights that share it put it last too.
  void TurnWeights(Definition& definition) {
    const Indices axes = definition.Axes();
    const Index inner = axes[MemoryOrder(definition).back()];
    definition.body = ReplaceLoads(definition.body, [&](Expr load) {
      const Buffer& weights = *load->buffer;
      Indices indices = load.indices();
      const auto place = std::ranges::find(indices, inner) - indices.begin();
      if (!constants_.contains(&weights) || place == std::ssize(indices) ||
          IsContiguousAlong(load, {inner}) ||
          std::ranges::all_of(axes, [&](Index axis) { return load.Uses(axis); }) ||
          ir::Product(weights.shape).constant() > kMostTurnedElements)
        return Expr();
      Indices shape = weights.shape;
      for (Indices* each : {&shape, &indices})
        std::rotate(each->begin() + place, each->begin() + place + 1, each->end());
      Indices source = AxesOf(*graph_.context, shape);
      std::rotate(source.begin() + place, source.end() - 1, source.end());
      const Definition turned{graph_.context->NewBuffer(weights.name, weights.dtype, shape),
                              ir::Load(&weights, source)};
      graph_.constants.push_back({turned.buffer, Evaluate(turned, constants_)});
      return ir::Load(turned.buffer, indices, load.guard());
    });
  }

  Graph& graph_;
  KnownTensors constants_;
  std::unordered_set<const Buffer*> leaders_;
  std::unordered_map<const Buffer*, Chosen> chosen_;
};

}  // namespace

void ChooseLayouts(Graph& graph) { LayoutChooser(graph).Run(); }

}  // namespace tenfuse::hlir
