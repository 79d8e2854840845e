// A reduction over short groups in each of many rows, as in a channels-last group norm, would put
// its vectors inside a group or across a stride. It goes down whole columns instead.
#include <utility>

#include "hlir/contraction.h"
#include "hlir/passes.h"

namespace tenfuse::hlir {
namespace {

constexpr int64_t kShortGroup = 24;
constexpr double kManyRows = 64;

class GroupWidener {
 public:
  explicit GroupWidener(Graph& graph) : graph_(graph) {}

  void Run() {
    for (Definition& definition : std::exchange(graph_.definitions, {})) {
      if (!definition.IsPinned() && !definition.scan && !AsContraction(definition)) {
        Spread(definition);
        Split(definition);
      }
      graph_.definitions.push_back(std::move(definition));
    }
  }

 private:
  // The last two axes in memory, if they are a group's number and a place in the group.
  static std::optional<std::pair<Index, Index>> GroupAxes(const Definition& definition) {
    const std::vector<int> order = MemoryOrder(definition);
    if (order.size() < 3) return {};
    const Indices axes = definition.Axes();
    const Index group = axes[order[order.size() - 2]];
    const Index member = axes[order.back()];
    if (member.extent().constant() < 2 || member.extent().constant() > kShortGroup) return {};
    return std::pair(group, member);
  }

  // Adds a tensor whose last axis has a column for each member of each group.
  const Buffer* AddColumns(Definition columns, Indices shape, Index members,
                           const std::function<Expr(Indices, Index member)>& element) {
    shape.back() = shape.back() * members;
    columns.buffer = graph_.NewTensor(columns.body.dtype(), shape);
    Indices axes = columns.Axes();
    Index& column = axes[shape.size() - 1];
    const Index member = std::exchange(column, column / members) % members;
    columns.body = element(axes, member);
    return graph_.definitions.emplace_back(std::move(columns)).buffer;
  }

  void Split(Definition& sum) {
    const auto axes = sum.IsReduction() ? GroupAxes(sum) : std::nullopt;
    if (!axes) return;
    const auto [group, member] = *axes;
    if (group.id() + 1 != std::ssize(sum.buffer->shape) || member.id() < group.id() ||
        Hint(ir::Product(sum.reduce_extents) / member.extent()) < kManyRows)
      return;
    Definition columns = sum;
    columns.reduce_extents.erase(columns.reduce_extents.begin() + (member.id() - group.id() - 1));
    const Buffer* partial =
        AddColumns(columns, sum.buffer->shape, member.extent(), [&](Indices point, Index place) {
          point.insert(point.begin() + member.id(), place);
          return Substitute(sum.body, sum.Axes(), point);
        });
    sum.reduce_extents = {member.extent()};
    Indices point = AxesOf(*graph_.context, sum.buffer->shape);
    point.back() = point.back() * member.extent() + sum.Axes().back();
    sum.body = ir::Load(partial, point);
    members_[sum.buffer] = member.extent();
  }

  // What has one value for each group is repeated for its members, so that rows are plain again.
  void Spread(Definition& reader) {
    const auto axes = GroupAxes(reader);
    reader.body = ReplaceLoads(reader.body, [&](Expr load) {
      const Buffer* source = load->buffer;
      if (!members_.contains(source)) return Expr();
      const Index members = members_[source];
      if (reader.IsMap() && reader.buffer->shape == source->shape)
        members_[reader.buffer] = members;
      Indices indices = load.indices();
      if (!axes || indices.back() != axes->first || axes->second.extent() != members) return Expr();
      const Buffer*& spread = spread_[source];
      if (!spread) {
        spread = AddColumns({.body = load, .operations = reader.operations}, source->shape, members,
                            [&](const Indices& point, Index) { return ir::Load(source, point); });
      }
      indices.back() = indices.back() * members + axes->second;
      return ir::Load(spread, indices, load.guard());
    });
  }

  Graph& graph_;
  std::unordered_map<const Buffer*, Index> members_;  // Of tensors with a value for each group.
  std::unordered_map<const Buffer*, const Buffer*> spread_;
};

}  // namespace

void WidenGroups(Graph& graph) { GroupWidener(graph).Run(); }

}  // namespace tenfuse::hlir
