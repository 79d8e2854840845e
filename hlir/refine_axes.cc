// Splitting an axis of a row-major tensor moves no data. Once both sides of a reshape have the
// finer axes, they index each other by plain variables, which fusion can match and loops can
// follow.
#include <ranges>
#include <utility>

#include "hlir/passes.h"

namespace tenfuse::hlir {
namespace {

// For each axis, the extents that replace it.
using Factors = std::vector<Indices>;

class Refiner {
 public:
  void Run(Graph& graph) {
    for (Definition& each : std::views::reverse(graph.definitions)) {
      if (!each.IsPinned()) SplitAsReadersAsk(each);
      for (const Expr load : each.Loads()) AskForSplits(load);
    }
    for (Definition& definition : graph.definitions) {
      definition.body = ReplaceLoads(definition.body, [&](Expr load) { return Redirect(load); });
      while (!definition.IsPinned() && SplitAtDivision(definition)) {
      }
    }
    for (Output& output : graph.outputs) {
      while (refined_.contains(output.buffer)) output.buffer = refined_[output.buffer].buffer;
    }
  }

 private:
  struct Refined {
    const Buffer* buffer = nullptr;
    Factors factors;
  };

  static Factors WithoutUnitAxes(const Definition& definition) {
    Factors factors;
    for (const Index extent : definition.Extents()) {
      factors.push_back(extent == 1 ? Indices{} : Indices{extent});
    }
    return factors;
  }

  // The extents of the variables, if the index is their row-major offset.
  static Indices MergedExtents(Index index) {
    Indices extents;
    while (index != 0) {
      const std::vector<ir::Term> terms = Terms(index);
      const auto last = std::ranges::find_if(terms, [](const ir::Term& term) {
        return term.coefficient == 1 && term.monomial->op == Op::kVar;
      });
      if (last == terms.end()) return {};
      const Index var = Index::Of(last->monomial);
      const auto [outer, rest] = SplitMultiples(index - var, var.extent());
      if (rest != 0) return {};
      extents.insert(extents.begin(), var.extent());
      index = outer;
    }
    return extents;
  }

  void AskForSplits(Expr load) {
    const Indices indices = load.indices();
    Factors& asked = asked_[load->buffer];
    asked.resize(indices.size());
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      Indices extents = MergedExtents(indices[axis]);
      if (extents.size() > 1 && ir::Product(extents) == load->buffer->shape[axis]) {
        asked[axis] = std::move(extents);
      }
    }
  }

  void SplitAsReadersAsk(Definition& definition) {
    Factors factors = WithoutUnitAxes(definition);
    const Factors& asked = asked_[definition.buffer];
    for (size_t axis = 0; axis < asked.size(); ++axis) {
      if (!asked[axis].empty()) factors[axis] = asked[axis];
    }
    Refine(definition, factors);
  }

  bool SplitAtDivision(Definition& definition) {
    constexpr size_t kMaxAxes = 64;
    if (definition.Extents().size() >= kMaxAxes) return false;
    for (const Expr node : PostOrder(definition.body)) {
      if (!node.Is(Op::kQuotient) && !node.Is(Op::kRemainder)) continue;
      const Index var = node.operand(0).AsIndex();
      const Index divisor = node.operand(1).AsIndex();
      if (!var.Is(Op::kVar) || !divisor.IsSize()) continue;
      if (definition.scan && std::cmp_equal(var.id(), definition.scan->axis)) continue;
      const auto [count, rest] = SplitMultiples(var.extent(), divisor);
      if (rest != 0 || count.range().min < 0 || count == 0) continue;
      Factors factors = WithoutUnitAxes(definition);
      factors[var.id()] = count == 1 ? Indices{divisor} : Indices{count, divisor};
      Refine(definition, factors);
      return count != 1;
    }
    return false;
  }

  void Refine(Definition& definition, Factors factors) {
    if (std::optional<Scan>& scan = definition.scan) {
      factors[scan->axis] = {definition.buffer->shape[scan->axis]};
      const auto before = std::span(factors).first(scan->axis);
      scan->axis = static_cast<size_t>(std::ranges::distance(std::views::join(before)));
    }
    if (std::ranges::all_of(factors, [](const Indices& each) { return each.size() == 1; })) return;
    const Buffer& old = *definition.buffer;
    Indices shape;
    Indices reduce_extents;
    Indices old_axes;
    for (size_t axis = 0; axis < factors.size(); ++axis) {
      Indices parts;
      for (const Index extent : factors[axis]) {
        parts.push_back(old.context->Axis(shape.size() + reduce_extents.size(), extent));
        (axis < definition.rank() ? shape : reduce_extents).push_back(extent);
      }
      old_axes.push_back(Linearize(parts, factors[axis]));
    }
    definition.body = Substitute(definition.body, definition.Axes(), old_axes);
    definition.reduce_extents = reduce_extents;
    definition.buffer = old.context->NewBuffer(old.name, old.dtype, shape);
    factors.resize(old.shape.size());
    refined_[&old] = {definition.buffer, std::move(factors)};
  }

  Expr Redirect(Expr load) {
    while (load.Is(Op::kLoad) && refined_.contains(load->buffer)) {
      const Refined& refined = refined_[load->buffer];
      Indices indices;
      for (size_t axis = 0; axis < refined.factors.size(); ++axis) {
        for (const Index part : Delinearize(load.indices()[axis], refined.factors[axis])) {
          indices.push_back(part);
        }
      }
      load = ir::Load(refined.buffer, indices, load.guard());
    }
    return load;
  }

  std::unordered_map<const Buffer*, Factors> asked_;
  std::unordered_map<const Buffer*, Refined> refined_;
};

}  // namespace

void RefineAxes(Graph& graph) { Refiner().Run(graph); }

}  // namespace tenfuse::hlir
