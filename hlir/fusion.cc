#include "hlir/fusion.h"

#include <set>
#include <utility>

#include "hlir/attention.h"
#include "hlir/merge.h"
#include "support/text.h"

namespace tenfuse::hlir {
namespace {

// These two keep fusion linear in the size of the graph.
constexpr size_t kMaxDistance = 1024;
constexpr size_t kMaxSiblings = 8;

double Bytes(const Buffer* buffer) {
  return Hint(ir::Product(buffer->shape)) * ByteSize(buffer->dtype);
}

// Kernels stand in slots, in an order in which they can run. A merge empties one slot.
class Fuser {
 public:
  Fuser(const Graph& graph, int64_t least_rows) : graph_(graph), least_rows_(least_rows) {
    for (const Definition& definition : graph.definitions) {
      slot_of_[definition.buffer] = slots_.size();
      Kernel kernel = KernelOf(definition);
      std::vector<const Buffer*> reads = kernel.Reads();
      std::ranges::stable_sort(reads, std::greater(), Bytes);
      reads_[definition.buffer] = std::move(reads);
      slots_.push_back(std::move(kernel));
      if (definition.schedule) TakeStaged(definition);
    }
  }

  void FuseAttention() {
    for (Kernel& kernel : FindAttention(graph_)) {
      size_t last = 0;
      for (const Stage& stage : kernel.stages)
        last = std::max(last, slot_of_[stage.definition->buffer]);
      for (const Stage& stage : kernel.stages)
        slots_[std::exchange(slot_of_[stage.definition->buffer], last)] = {};
      slots_[last] = std::move(kernel);
    }
  }

  // Greedy: each tensor joins the writers of what it reads, the largest saving first.
  void FuseProducers() {
    for (const Definition& definition : graph_.definitions) {
      for (const Buffer* read : reads_[definition.buffer]) {
        if (slot_of_.contains(read)) TryMerge(read, definition.buffer, read);
      }
    }
  }

  // Then kernels that read the same tensor join, to read it once.
  void FuseSiblings() {
    std::unordered_map<const Buffer*, std::vector<const Buffer*>> readers;
    for (const Definition& definition : graph_.definitions) {
      for (const Buffer* read : reads_[definition.buffer]) {
        std::vector<const Buffer*>& earlier = readers[read];
        if (slots_[slot_of_[definition.buffer]].Find(read)) continue;
        for (const Buffer* sibling : earlier) TryMerge(sibling, definition.buffer, read);
        if (earlier.size() == kMaxSiblings) earlier.erase(earlier.begin());
        earlier.push_back(definition.buffer);
      }
    }
  }

  std::vector<Kernel> Finish() {
    std::set<const Buffer*> stored;
    for (const Output& output : graph_.outputs) stored.insert(output.buffer);
    for (const Kernel& kernel : slots_) {
      for (const Buffer* read : kernel.Reads()) stored.insert(read);
    }
    std::set<std::pair<size_t, size_t>> explained;
    for (const auto& [earlier, later, reason] : refusals_) {
      const auto [first, second] = std::minmax(slot_of_[earlier], slot_of_[later]);
      if (first == second || !explained.emplace(first, second).second) continue;
      const Buffer* other = slot_of_[earlier] == first ? earlier : later;
      slots_[second].refusals.push_back(fmt::format("{}: {}", other->name, reason));
    }
    std::vector<Kernel> kernels;
    for (Kernel& kernel : slots_) {
      bool writes = false;
      for (Stage& stage : kernel.stages) {
        stage.stored = stored.contains(stage.definition->buffer);
        writes |= stage.stored && ir::Product(stage.definition->buffer->shape) != 0;
      }
      if (writes) kernels.push_back(std::move(kernel));
    }
    return kernels;
  }

 private:
  struct Refusal {
    const Buffer* earlier;
    const Buffer* later;
    std::string reason;
  };

  // What a user's schedule computes inside its loops is part of its kernel.
  void TakeStaged(const Definition& scheduled) {
    Kernel kernel;
    for (const Buffer* buffer : scheduled.schedule->staged) {
      if (!slot_of_.contains(buffer)) continue;
      Kernel& staged = slots_[std::exchange(slot_of_[buffer], slots_.size() - 1)];
      kernel.stages.push_back({std::exchange(staged, {}).stages[0].definition});
    }
    kernel.stages.push_back({&scheduled});
    slots_.back() = std::move(kernel);
  }

  void TryMerge(const Buffer* a, const Buffer* b, const Buffer* shared) {
    const size_t first = std::min(slot_of_[a], slot_of_[b]);
    const size_t second = std::max(slot_of_[a], slot_of_[b]);
    if (first == second) return;
    const auto refuse = [&](std::string reason) { refusals_.push_back({a, b, std::move(reason)}); };
    if (second - first > kMaxDistance) return refuse("they are too far apart in the program");
    const std::optional<std::vector<bool>> needed = NeededBetween(first, second);
    if (!needed) return refuse("another kernel has to run between them");
    auto merged = Merge(slots_[first], slots_[second], shared, least_rows_);
    if (auto* reason = std::get_if<std::string>(&merged)) return refuse(std::move(*reason));

    // What the second needs runs before the merged kernel, and the rest after it.
    std::vector<Kernel> window;
    const auto take = [&](bool before) {
      for (size_t slot = first + 1; slot < second; ++slot) {
        if ((*needed)[slot - first] == before && !slots_[slot].stages.empty()) {
          window.push_back(std::move(slots_[slot]));
        }
      }
    };
    take(true);
    window.push_back(std::get<Kernel>(std::move(merged)));
    take(false);
    for (size_t slot = second + 1; slot-- > first;) {
      slots_[slot] = window.empty() ? Kernel() : std::move(window.back());
      if (!window.empty()) window.pop_back();
      for (const Stage& stage : slots_[slot].stages) slot_of_[stage.definition->buffer] = slot;
    }
  }

  // Which slots from `first` on the second kernel depends on; nothing if one of those between
  // them depends on the first.
  std::optional<std::vector<bool>> NeededBetween(size_t first, size_t second) {
    std::vector<bool> needed(second - first + 1);
    needed.back() = true;
    for (size_t slot = second; slot > first; --slot) {
      if (!needed[slot - first]) continue;
      for (const Stage& stage : slots_[slot].stages) {
        for (const Buffer* read : reads_[stage.definition->buffer]) {
          const auto writer = slot_of_.find(read);
          if (writer == slot_of_.end() || writer->second < first) continue;
          if (writer->second == first && slot != second) return {};
          needed[writer->second - first] = true;
        }
      }
    }
    return needed;
  }

  const Graph& graph_;
  int64_t least_rows_;
  std::vector<Kernel> slots_;
  std::unordered_map<const Buffer*, size_t> slot_of_;
  std::unordered_map<const Buffer*, std::vector<const Buffer*>> reads_;
  std::vector<Refusal> refusals_;
};

}  // namespace

std::vector<Kernel> Fuse(const Graph& graph, int64_t least_rows) {
  Fuser fuser(graph, least_rows);
  fuser.FuseAttention();
  fuser.FuseProducers();
  fuser.FuseSiblings();
  return fuser.Finish();
}

std::vector<Kernel> LeaveUnfused(const Graph& graph) { return Fuser(graph, 0).Finish(); }

}  // namespace tenfuse::hlir
