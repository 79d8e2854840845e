// Traces the bodies of cond and while_loop between the markers that hlir/ops/control.h describes.
#include "frontend/builder_state.h"
#include "hlir/ops/control.h"
#include "support/check.h"

namespace tenfuse {
namespace {

using hlir::Argument;
using ir::Index;
using Arguments = std::vector<Argument>;
using Variables = NetBuilder::Variables;

Arguments Joined(Arguments first, const Arguments& more) {
  first.append_range(more);
  return first;
}

// The operations from its start on. Unless it is kept, they are withdrawn.
class Region {
 public:
  Region(BuilderState& state, std::string name)
      : state_(state),
        name_(std::move(name)),
        start_(state.values.size()),
        operations_(state.program.operations.size()),
        was_result_(state.is_result) {
    if (state.tracing > 0) Fail("{}: cannot be used inside a compute body; use select", name_);
    ++state_.regions;
  }
  ~Region() {
    --state_.regions;
    if (kept_) return;
    Close();
    std::copy(was_result_.begin(), was_result_.end(), state_.is_result.begin());
    for (hlir::Operation& operation : std::span(state_.program.operations).subspan(operations_))
      operation = {.result_count = operation.result_count};
  }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

  size_t start() const { return start_; }

  Arguments Take(const Variables& variables) const {
    Arguments arguments;
    for (const Variable& variable : variables)
      arguments.push_back(state_.ToArgument(name_, variable));
    return arguments;
  }

  Variables Mark(int64_t stage, Arguments operands, BuilderState::Attributes attributes = {}) {
    attributes["stage"] = Index(stage);
    return state_.Record({name_, std::move(operands), std::move(attributes)});
  }

  // What the bodies have made so far cannot be used after them.
  void Close() {
    std::fill(state_.is_closed.begin() + static_cast<std::ptrdiff_t>(start_),
              state_.is_closed.end(), true);
  }

  Variables Finish(Arguments operands) {
    Close();
    Variables results =
        Mark(2, std::move(operands), {{"start", Index(static_cast<int64_t>(start_))}});
    std::fill(state_.is_result.end() - std::ssize(results), state_.is_result.end(),
              state_.regions == 1);
    kept_ = true;
    return results;
  }

 private:
  BuilderState& state_;
  std::string name_;
  size_t start_;
  size_t operations_;
  std::vector<bool> was_result_;
  bool kept_ = false;
};

}  // namespace

Variables NetBuilder::Cond(const Variable& predicate, const Branch& if_true,
                           const Branch& if_false) {
  Region region(*state_, "cond");
  const Arguments token = region.Take(region.Mark(0, region.Take({predicate})));
  const Arguments first = region.Take(if_true());
  region.Close();
  const Arguments middle = region.Take(region.Mark(1, Joined(token, first)));
  const Arguments second = region.Take(if_false());
  if (first.size() != second.size())
    Fail("cond: the branches return {} and {} values", first.size(), second.size());
  return region.Finish(Joined(Joined(middle, first), second));
}

// Sizes are first taken to stay as they start. If a trip changes one, the loop is traced again with
// a symbol in its place.
Variables NetBuilder::WhileLoop(const std::function<Variable(const Variables&)>& condition,
                                const std::function<Variables(const Variables&)>& body,
                                const Variables& values) {
  hlir::Values assumed;
  for (const Variable& value : values)
    assumed.push_back(
        state_->values[std::get<hlir::ValueId>(state_->ToArgument("while_loop", value)).number]);
  while (true) {
    Region region(*state_, "while_loop");
    BuilderState::Attributes shapes;
    for (size_t i = 0; i < assumed.size(); ++i) {
      if (assumed[i].has_rank) shapes[fmt::format("shape{}", i)] = assumed[i].shape;
    }
    const Variables entered = region.Mark(0, region.Take(values), shapes);
    const Variables inside(entered.begin() + 1, entered.end());
    const Arguments token =
        region.Take(region.Mark(1, region.Take({entered[0], condition(inside)})));
    const Variables next = body(inside);
    const Arguments operands = Joined(Joined(token, region.Take(entered)), region.Take(next));
    if (next.size() != values.size())
      Fail("while_loop: the body takes {} values but returns {}", values.size(), next.size());
    bool settled = true;
    for (size_t i = 0; i < next.size(); ++i) {
      const hlir::Value either =
          Either("while_loop", assumed[i], state_->ValueOf(next[i]),
                 [&](Index size) { return hlir::IsNewerThan(size, region.start()); });
      settled =
          settled && either.has_rank == assumed[i].has_rank && either.shape == assumed[i].shape;
      assumed[i] = either;
    }
    if (settled) return region.Finish(operands);
  }
}

}  // namespace tenfuse
