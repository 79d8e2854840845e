#include "hlir/merge.h"

#include <fmt/core.h>

#include "hlir/contraction.h"
#include "ir/prover.h"

namespace tenfuse::hlir {
namespace {

constexpr size_t kMaxStages = 48;
constexpr int kMaxKernelCost = 1024;
// Up to here a kernel may run on one thread, with whole tensors as its scratch. A single row may
// be longer: the passes over it would each need a dispatch, and a temporary in between.
constexpr int64_t kSmallWork = 1 << 14;
constexpr int64_t kSmallRow = 1 << 17;
constexpr int64_t kHugePlane = 1 << 18;
constexpr int64_t kFewRows = 32;
constexpr double kLongRow = 1 << 15;
constexpr double kLongColumn =
    2048;  // Beyond it, a strip of columns leaves the second-level cache.

// An outer axis of the merged kernel, as an axis of each part or -1.
struct AxisPair {
  int first;
  int second;
};

// For each dimension of the tensor, the outer axis that runs along it, or -1.
std::vector<int> AxesAlong(const Kernel& kernel, const Buffer* buffer) {
  std::vector<int> along(buffer->shape.size(), -1);
  const auto match = [&](const Stage& stage, const Indices& indices) {
    const Indices axes = stage.definition->Axes();
    for (size_t axis = 0; axis < stage.outer.size(); ++axis) {
      if (stage.outer[axis] < 0) continue;
      const auto found = std::ranges::find(indices, axes[stage.outer[axis]]);
      if (found != indices.end()) along[found - indices.begin()] = static_cast<int>(axis);
    }
    return along;
  };
  if (const Stage* writer = kernel.Find(buffer)) {
    return match(*writer, AxesOf(*buffer->context, buffer->shape));
  }
  for (const Stage& stage : kernel.stages) {
    for (const Expr load : stage.definition->Loads()) {
      if (load->buffer == buffer) return match(stage, load.indices());
    }
  }
  return along;
}

// For each outer axis of the first kernel, its match in the second, or -1.
std::vector<int> Matches(const Kernel& first, const Kernel& second, const Buffer* shared) {
  std::vector<int> matches(first.extents.size(), -1);
  const bool alike = !first.Find(shared) && !first.HasReduction() && !second.HasReduction() &&
                     first.extents == second.extents;
  for (size_t axis = 0; alike && axis < matches.size(); ++axis)
    matches[axis] = static_cast<int>(axis);
  if (alike) return matches;
  const std::vector<int> ours = AxesAlong(first, shared);
  const std::vector<int> theirs = AxesAlong(second, shared);
  for (size_t i = 0; i < ours.size(); ++i) {
    if (ours[i] >= 0 && theirs[i] >= 0 && first.extents[ours[i]] == second.extents[theirs[i]]) {
      matches[ours[i]] = theirs[i];
    }
  }
  return matches;
}

// Every axis of either kernel, in the order of the one that leads.
std::vector<AxisPair> AllAxes(const std::vector<int>& matches, size_t second_count,
                              bool first_leads) {
  std::vector<AxisPair> pairs;
  pairs.reserve(matches.size() + second_count);
  for (size_t axis = 0; axis < matches.size(); ++axis) pairs.push_back({int(axis), matches[axis]});
  for (int axis = 0; axis < static_cast<int>(second_count); ++axis) {
    if (!std::ranges::contains(matches, axis)) pairs.push_back({-1, axis});
  }
  std::ranges::stable_sort(pairs, {}, [&](AxisPair pair) {
    return static_cast<unsigned>(first_leads ? pair.first : pair.second);
  });
  return pairs;
}

Kernel Concatenate(const Kernel& first, const Kernel& second, const std::vector<AxisPair>& pairs) {
  Kernel merged;
  for (const AxisPair pair : pairs) {
    merged.extents.push_back(pair.first >= 0 ? first.extents[pair.first]
                                             : second.extents[pair.second]);
  }
  for (const Kernel* part : {&first, &second}) {
    for (const Stage& stage : part->stages) {
      Stage& moved = merged.stages.emplace_back(Stage{stage.definition});
      for (const AxisPair pair : pairs) {
        const int axis = part == &first ? pair.first : pair.second;
        moved.outer.push_back(axis >= 0 ? stage.outer[axis] : -1);
      }
    }
  }
  std::ranges::sort(merged.stages, {}, &Stage::definition);
  return merged;
}

// Clears the axes along which some stage reads another point of an earlier stage than its own.
std::vector<bool> LocalAxes(const Kernel& kernel) {
  std::vector<bool> local(kernel.extents.size(), true);
  for (const Stage& reader : kernel.stages) {
    const Indices axes = reader.definition->Axes();
    for (const Expr load : reader.definition->Loads()) {
      const Stage* writer = kernel.Find(load->buffer);
      for (size_t axis = 0; writer && axis < local.size(); ++axis) {
        const bool follows = reader.RoleOn(axis) == Role::kFollows;
        const bool same_point =
            writer->RoleOn(axis) == Role::kKeeps
                ? !follows && load.indices()[writer->outer[axis]] == axes[reader.outer[axis]]
                : follows;
        if (!same_point) local[axis] = false;
      }
    }
  }
  return local;
}

// What follows the reductions runs in the combining step, so it must be as small as their results.
bool OnlyEpiloguesFollow(const Kernel& kernel, size_t axis) {
  return std::ranges::all_of(kernel.stages, [&](const Stage& follower) {
    const Index size = ir::Product(follower.definition->Extents());
    return follower.RoleOn(axis) != Role::kFollows ||
           std::ranges::any_of(kernel.stages, [&](const Stage& stage) {
             return stage.RoleOn(axis) == Role::kReduces &&
                    ir::ProvesAtMost(size, ir::Product(stage.definition->buffer->shape));
           });
  });
}

// The axes that all stages keep, and the spanned ones whose roles agree with the outermost.
std::vector<bool> SharedAxes(const Kernel& kernel) {
  std::vector<bool> shared = LocalAxes(kernel);
  std::vector<Role> spanning_roles;
  for (size_t axis = 0; axis < shared.size(); ++axis) {
    std::vector<Role> roles;
    roles.reserve(kernel.stages.size());
    for (const Stage& stage : kernel.stages) roles.push_back(stage.RoleOn(axis));
    if (!shared[axis] || std::ranges::count(roles, Role::kKeeps) == std::ssize(roles)) continue;
    shared[axis] = kernel.IsSpanned(axis) && OnlyEpiloguesFollow(kernel, axis) &&
                   (spanning_roles.empty() || roles == spanning_roles);
    if (shared[axis]) spanning_roles = roles;
  }
  return shared;
}

constexpr const char* kTooLong = "the kernel would be too long";
bool IsTooLong(const Kernel& kernel) {
  int cost = 0;
  for (const Stage& stage : kernel.stages) cost += TotalCost(stage.definition->body);
  return kernel.stages.size() > kMaxStages || cost > kMaxKernelCost;
}

bool IsSmall(const Kernel& kernel) {
  return std::ranges::all_of(kernel.stages, [](const Stage& stage) {
    const Indices extents = stage.definition->Extents();
    return ir::ProvesAtMost(ir::Product(extents), extents.size() == 1 ? kSmallRow : kSmallWork);
  });
}

// Those come in small batches, if the batch is not known, and would not stay in the cache anyway.
bool HasFewHugePlanes(const Kernel& kernel) {
  const Index planes = ir::Product(kernel.extents);
  const Indices extents = kernel.Largest().definition->Extents();
  return kernel.HasReduction() && extents.size() > kernel.extents.size() + 1 &&
         planes.range().min < kFewRows &&
         ir::ProvesAtMost(planes * kHugePlane, ir::Product(extents));
}

// `kept` says which outer axes of the larger part are still outer.
std::string WhySlower(const Kernel& merged, const Kernel& larger, const Kernel& smaller,
                      const std::vector<bool>& kept, bool siblings, int64_t least_rows) {
  if (!std::ranges::contains(kept, false) && !siblings) return "";
  if (std::ranges::contains(kept, false) && HasFewHugePlanes(merged))
    return "a few large planes could not keep the threads busy";
  const bool in_order = std::ranges::is_sorted(kept, std::greater());
  if (siblings) {
    const bool same_loops = merged.extents.size() == larger.extents.size() &&
                            merged.extents.size() == smaller.extents.size();
    const bool same_rows = merged.HasReduction() && in_order && !merged.extents.empty();
    return same_loops || same_rows ? "" : "they walk their shared input in different orders";
  }
  if (IsSmall(merged)) return "";
  if (merged.extents.empty())
    return "each part of one needs all of the other, so threads could not share the work";
  const Index rows = ir::Product(merged.extents);
  if (ir::ProvesAtMost(rows, least_rows - 1) &&
      merged.Largest().definition->Work() > kLongRow * Hint(rows)) {
    return "its few long rows would leave most of the device idle";
  }
  const bool few_rows = ir::ProvesAtMost(rows, kFewRows - 1);
  const bool saves_little =
      4 * smaller.Largest().definition->Work() < larger.Largest().definition->Work();
  const bool by_columns = !in_order && kept.back();
  if (saves_little && (few_rows || by_columns))
    return "the smaller would dictate the loops of the larger";
  const bool long_columns = merged.Largest().definition->Work() > kLongColumn * Hint(rows);
  if (by_columns && (few_rows || long_columns || !merged.HasReduction()))
    return "it would walk memory by narrow columns";
  return "";
}

// `leader` is the stage of the first kernel whose loops the others have to share, if it has one.
std::variant<Kernel, std::string> PointByPoint(const Kernel& first, const Stage* leader,
                                               const Kernel& second, const Buffer* shared,
                                               std::string_view what) {
  std::string reason = fmt::format("{} takes only the maps that follow it point by point", what);
  if (!leader || !first.Find(shared)) return reason;
  Kernel merged = first;
  for (const Stage& stage : second.stages)
    merged.stages.push_back({stage.definition, leader->outer});
  const Indices axes = AxesOf(first.context(), leader->definition->buffer->shape);
  for (const Stage& stage : second.stages) {
    const Definition& follower = *stage.definition;
    if (!follower.IsMap() || follower.IsPinned() || follower.Axes() != axes) return reason;
    for (const Expr load : follower.Loads()) {
      if (merged.Find(load->buffer) && load.indices() != axes) return reason;
    }
  }
  if (IsTooLong(merged)) return kTooLong;
  return merged;
}

std::variant<Kernel, std::string> AfterContraction(const Kernel& first, const Kernel& second) {
  const std::optional<size_t> last = LastContraction(first);
  Kernel merged = first;
  merged.stages.append_range(second.stages);
  const auto points = last ? EpiloguePoints(merged, *last) : std::nullopt;
  if (!last || !points) return "a product takes only the maps that follow it point by point";
  for (size_t i = first.stages.size(); i < merged.stages.size(); ++i) {
    const Indices& point = (*points)[i - *last];
    merged.stages[i].outer.clear();
    for (const int place : merged.stages[*last].outer)
      merged.stages[i].outer.push_back(
          static_cast<int>(std::ranges::find(point, place, &Index::id) - point.begin()));
  }
  if (IsTooLong(merged)) return kTooLong;
  return merged;
}

}  // namespace

std::variant<Kernel, std::string> Merge(const Kernel& first, const Kernel& second,
                                        const Buffer* shared, int64_t least_rows) {
  if (first.Scheduled() || second.Scheduled())
    return PointByPoint(first, first.Scheduled(), second, shared, "a user's schedule");
  if (LastContraction(first) || LastContraction(second)) return AfterContraction(first, second);
  if (first.HasScan() || second.HasScan())
    return PointByPoint(first, first.HasScan() ? first.stages.data() : nullptr, second, shared,
                        "a scan");
  const bool first_leads = first.Largest().definition->Work() > second.Largest().definition->Work();
  const std::vector<AxisPair> pairs =
      AllAxes(Matches(first, second, shared), second.extents.size(), first_leads);
  Kernel merged = Concatenate(first, second, pairs);
  if (IsTooLong(merged)) return kTooLong;

  std::vector<bool> kept = SharedAxes(merged);
  for (size_t axis = kept.size(); axis-- > 0;) {
    if (!kept[axis]) merged.Demote(axis);
  }
  const Kernel& larger = first_leads ? first : second;
  kept.resize(larger.extents.size());
  std::string reason = WhySlower(merged, larger, first_leads ? second : first, kept,
                                 !first.Find(shared), least_rows);
  if (!reason.empty()) return reason;
  return merged;
}

}  // namespace tenfuse::hlir
