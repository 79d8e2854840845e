#include "hlir/segments.h"

#include <set>
#include <unordered_set>
#include <utility>

namespace tenfuse::hlir {
namespace {

using Buffers = std::vector<const Buffer*>;

class Splitter {
 public:
  explicit Splitter(const Graph& graph) : graph_(graph), positions_(graph.Positions()) {
    for (const Constant& constant : graph.constants) constants_.emplace(constant.buffer, constant);
    for (const Output& output : graph.outputs) outputs_.push_back(output.buffer);
  }

  std::vector<Phase> Run() {
    for (const Call& call : LiveCalls()) {
      CheckRequirements(call.requirements);
      Buffers needed = call.operands;
      // Nothing may move into a body or out of one.
      for (; call.label && flushed_ < call.definitions; ++flushed_) {
        const Definition& definition = graph_.definitions[flushed_];
        if (live_.contains(definition.buffer) && !IsRepeatable(definition))
          needed.push_back(definition.buffer);
      }
      AddSegment(needed, call.operands);
      phases_.emplace_back(CheckedCall{call});
    }
    CheckRequirements(graph_.requirements.size());
    AddSegment(outputs_, outputs_);
    for (Phase& phase : phases_) {
      auto* segment = std::get_if<Segment>(&phase);
      if (!segment) continue;
      for (const Buffer* result : segment->results)
        segment->graph.outputs.push_back({result, result->shape});
    }
    return std::move(phases_);
  }

 private:
  std::vector<Call> LiveCalls() {
    live_.insert(outputs_.begin(), outputs_.end());
    // A loop reads at its start what it writes at its end, so moves are always kept.
    std::vector<Call> calls;
    size_t next = graph_.definitions.size();
    const auto mark_down_to = [&](size_t first) {
      for (; next > first; --next) {
        const Definition& definition = graph_.definitions[next - 1];
        if (!live_.contains(definition.buffer)) continue;
        for (const Expr load : definition.Loads()) live_.insert(load->buffer);
      }
    };
    for (size_t i = graph_.calls.size(); i-- > 0;) {
      Call call = graph_.calls[i];
      mark_down_to(call.definitions);
      const auto is_dead = [&](const Buffer* result) { return !live_.contains(result); };
      if (call.routine < Routine::kMove && call.bindings.empty()) {
        if (std::ranges::all_of(call.results, is_dead)) continue;
        if (call.routine == Routine::kSort) std::ranges::replace_if(call.results, is_dead, nullptr);
      }
      live_.insert(call.operands.begin(), call.operands.end());
      calls.push_back(std::move(call));
    }
    mark_down_to(0);
    std::ranges::reverse(calls);
    return calls;
  }

  void CheckRequirements(size_t count) {
    if (checked_ == count) return;
    const auto some =
        std::span(graph_.requirements).first(count).subspan(std::exchange(checked_, count));
    phases_.emplace_back(CheckedCall{{Routine::kLabel}, {some.begin(), some.end()}});
  }

  // It is cheaper to compute in each segment than to pass from one to the next.
  static bool IsRepeatable(const Definition& definition) {
    constexpr int kCheap = 8;
    return definition.IsMap() && definition.Loads().empty() && TotalCost(definition.body) <= kCheap;
  }

  // Computes what `needed` still lacks. `given` is the part of it that the next step is given.
  void AddSegment(Buffers needed, const Buffers& given) {
    Segment segment{{.context = graph_.context}};
    std::set<size_t> places;
    std::unordered_set<const Buffer*> seen;
    const auto is_new = [&](const Buffer* buffer) {
      return constants_.contains(buffer) ||
             (positions_.contains(buffer) && !made_in_.contains(buffer));
    };
    for (const Buffer* buffer : given) {
      if (!is_new(buffer)) Export(buffer);
      if (is_new(buffer) && !std::ranges::contains(segment.results, buffer))
        segment.results.push_back(buffer);
    }
    std::erase_if(needed, [&](const Buffer* buffer) { return !is_new(buffer); });
    if (needed.empty()) return;
    while (!needed.empty()) {
      const Buffer* buffer = needed.back();
      needed.pop_back();
      if (!seen.insert(buffer).second) continue;
      if (constants_.contains(buffer)) {
        segment.graph.constants.push_back(constants_.at(buffer));
      } else if (is_new(buffer)) {
        places.insert(positions_.at(buffer));
        for (const Expr load : graph_.definitions[positions_.at(buffer)].Loads())
          needed.push_back(load->buffer);
      } else {
        segment.graph.inputs.push_back(buffer);
        Export(buffer);
      }
    }
    for (const size_t place : places) {
      const Definition& definition =
          segment.graph.definitions.emplace_back(graph_.definitions[place]);
      if (!IsRepeatable(definition)) made_in_[definition.buffer] = phases_.size();
    }
    phases_.emplace_back(std::move(segment));
  }

  void Export(const Buffer* buffer) {
    if (!made_in_.contains(buffer)) return;
    Buffers& results = std::get<Segment>(phases_[made_in_[buffer]]).results;
    if (!std::ranges::contains(results, buffer)) results.push_back(buffer);
  }

  const Graph& graph_;
  std::unordered_map<const Buffer*, size_t> positions_;
  std::unordered_map<const Buffer*, Constant> constants_;
  Buffers outputs_;
  std::unordered_set<const Buffer*> live_;
  std::unordered_map<const Buffer*, size_t> made_in_;
  size_t flushed_ = 0;
  size_t checked_ = 0;
  std::vector<Phase> phases_;
};

}  // namespace

std::vector<Phase> Split(const Graph& graph) { return Splitter(graph).Run(); }

}  // namespace tenfuse::hlir
