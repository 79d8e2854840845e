#include "hlir/kernel.h"

#include <numeric>
#include <utility>

namespace tenfuse::hlir {

bool Stage::Spans() const {
  return std::ranges::any_of(
      outer, [&](int place) { return std::cmp_greater_equal(place, definition->rank()); });
}

bool Kernel::IsSpanned(size_t axis) const {
  return std::ranges::any_of(stages,
                             [&](const Stage& s) { return s.RoleOn(axis) == Role::kReduces; });
}

bool Kernel::HasReduction() const {
  return std::ranges::any_of(stages, [](const Stage& s) { return s.definition->IsReduction(); });
}

const Stage* Kernel::Scheduled() const {
  const auto found = std::ranges::find_if(
      stages, [](const Stage& s) { return s.definition->schedule != nullptr; });
  return found == stages.end() ? nullptr : &*found;
}

const Stage& Kernel::Largest() const {
  return *std::ranges::max_element(stages, {}, [](const Stage& s) { return s.definition->Work(); });
}

const Stage* Kernel::Find(const Buffer* buffer) const {
  const auto found =
      std::ranges::find(stages, buffer, [](const Stage& s) { return s.definition->buffer; });
  return found == stages.end() ? nullptr : &*found;
}

void Kernel::Demote(size_t axis) {
  const auto offset = static_cast<std::ptrdiff_t>(axis);
  extents.erase(extents.begin() + offset);
  for (Stage& stage : stages) stage.outer.erase(stage.outer.begin() + offset);
}

std::vector<const Buffer*> Kernel::Reads() const {
  std::vector<const Buffer*> buffers;
  for (const Stage& stage : stages) {
    for (const Expr load : stage.definition->Loads()) {
      if (!Find(load->buffer)) buffers.push_back(load->buffer);
    }
  }
  std::ranges::sort(buffers, {}, &Buffer::id);
  buffers.erase(std::unique(buffers.begin(), buffers.end()), buffers.end());
  return buffers;
}

std::vector<const Buffer*> Kernel::Writes() const {
  std::vector<const Buffer*> buffers;
  for (const Stage& stage : stages) {
    if (stage.stored) buffers.push_back(stage.definition->buffer);
  }
  return buffers;
}

Kernel KernelOf(const Definition& definition) {
  Kernel kernel{.stages = {{&definition, MemoryOrder(definition)}}};
  if (definition.contracts) {
    std::erase_if(kernel.stages[0].outer,
                  [&](int place) { return std::cmp_greater_equal(place, definition.rank()); });
  }
  const Indices extents = definition.Extents();
  for (const int place : kernel.stages[0].outer) kernel.extents.push_back(extents[place]);
  return kernel;
}

std::vector<int> MemoryOrder(const Definition& definition) {
  const Indices axes = definition.Axes();
  std::vector<int> order(axes.size());
  std::iota(order.begin(), order.end(), 0);
  if (!definition.IsReduction()) return order;
  for (const Expr load : definition.Loads()) {
    if (!std::ranges::all_of(axes, [&](Index axis) { return load.Uses(axis); })) continue;
    const Indices indices = load.indices();
    // Within one dimension of the tensor, the variable with the larger factor is further out.
    const auto depth = [&](int place) {
      const auto dimension =
          std::ranges::find_if(indices, [&](Index i) { return i.Uses(axes[place]); });
      const auto linear =
          dimension == indices.end() ? std::nullopt : AsLinear(*dimension, axes[place]);
      return std::pair(dimension - indices.begin(), linear ? -std::abs(Hint(linear->stride)) : 0);
    };
    std::ranges::stable_sort(order, {}, depth);
    break;
  }
  return order;
}

}  // namespace tenfuse::hlir
