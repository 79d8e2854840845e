#include "ir/polyhedral.h"

#include <isl/cpp.h>

#include <map>
#include <memory>
#include <set>

#include "ir/print.h"
#include "ir/prover.h"
#include "support/check.h"

namespace tenfuse::ir {
namespace {

// Translates indices and conditions. Every unknown is a parameter, so a question is one set.
class Model {
 public:
  Model() { isl_options_set_on_error(context_.get(), ISL_ON_ERROR_CONTINUE); }

  void GiveUpAfter(int steps) { isl_ctx_set_max_operations(context_.get(), steps); }

  isl::set Universe() const { return isl::set::universe(isl::space::unit(context_.get())); }
  isl::pw_aff Number(int64_t value) const {
    return Universe().pw_aff_on_domain(isl::val(context_.get(), value));
  }

  // A dependence relates two executions. These variables have one value in each.
  void Duplicate(Index var) { duplicated_.insert(var.id()); }

  isl::pw_aff Value(Index e, int execution = 0) {
    if (e.IsConstant()) return Number(e.constant());
    const auto operand = [&](size_t i) { return Value(e.operand(i), execution); };
    const bool by_constant = e.node()->operands.size() == 2 && e.operand(1).IsConstant();
    switch (e.node()->op) {
      case Op::kSum: {
        isl::pw_aff sum = Number(ConstantTerm(e));
        for (const Term& term : Terms(e)) {
          sum = sum.add(Value(Index::Of(term.monomial), execution).scale(term.coefficient));
        }
        return sum;
      }
      case Op::kLeast: return operand(0).min(operand(1));
      case Op::kGreatest: return operand(0).max(operand(1));
      case Op::kQuotient:
        if (by_constant) return operand(0).scale_down(e.operand(1).constant()).floor();
        break;
      case Op::kRemainder:
        if (by_constant) return operand(0).mod(e.operand(1).constant());
        break;
      default: break;
    }
    return Unknown(e, execution);
  }

  // A superset of where the condition has this truth value.
  isl::set Where(Expr condition, bool truth = true) {
    if (condition.Is(Op::kConst)) {
      return condition.IsConstant(truth) ? Universe() : Universe().complement();
    }
    if (condition.Is(Op::kNot)) return Where(condition.operand(0), !truth);
    if (condition.Is(Op::kAnd) || condition.Is(Op::kOr)) {
      const isl::set a = Where(condition.operand(0), truth);
      const isl::set b = Where(condition.operand(1), truth);
      return condition.Is(Op::kAnd) == truth ? a.intersect(b) : a.unite(b);
    }
    if (condition.Is(Op::kNonNegative)) {
      const isl::pw_aff value = Value(condition.operand(0).AsIndex());
      return truth ? value.ge_set(Number(0)) : value.lt_set(Number(0));
    }
    exact_ = false;
    return Universe();
  }

  // Restricts a set to the ranges of the unknowns.
  isl::set Feasible(isl::set set) const {
    for (const isl::set& fact : facts_) set = set.intersect(fact);
    return set;
  }

  isl::set SizesOf(isl::set set) const {
    for (const isl::id& variable : variables_) set = set.project_out_param(variable);
    return set;
  }

  bool exact() const { return exact_; }

 private:
  isl::pw_aff Unknown(Index e, int execution) {
    const bool differs = std::ranges::any_of(
        e.node()->uses, [&](int id) { return id < 0 || duplicated_.contains(id); });
    const std::pair key(e.node()->serial, differs ? execution : 0);
    if (const auto found = unknowns_.find(key); found != unknowns_.end()) return found->second;
    const isl::id id(context_.get(), fmt::format("p{}_{}", key.first, key.second));
    const isl::pw_aff value = Universe().param_pw_aff_on_domain(id);
    unknowns_.emplace(key, value);
    if (!e.IsSize()) variables_.push_back(id);
    if (e.range().min >= 0) facts_.push_back(value.ge_set(Number(0)));
    if (e.Is(Op::kVar)) {
      const isl::pw_aff extent = Value(e.extent(), execution);
      facts_.push_back(value.lt_set(extent));
    }
    exact_ = exact_ && (e.Is(Op::kVar) || e.Is(Op::kSymbol));
    return value;
  }

  std::unique_ptr<isl_ctx, void (*)(isl_ctx*)> context_{isl_ctx_alloc(), isl_ctx_free};
  std::map<std::pair<int, int>, isl::pw_aff> unknowns_;
  std::vector<isl::id> variables_;
  std::vector<isl::set> facts_;
  std::set<int> duplicated_;
  bool exact_ = true;
};

struct Access {
  Expr element;
  const Stmt* writer;  // Null for a read.
};

std::vector<Access> SharedAccesses(const Block& body) {
  std::set<const Buffer*> declared;
  std::vector<Access> accesses;
  ForEach(body, [&](const Stmt& stmt) {
    if (stmt.Is(Stmt::Kind::kDeclare)) declared.insert(stmt.buffer);
    if (stmt.Writes()) accesses.push_back({stmt.target, &stmt});
    if (!stmt.value) return;
    for (const Expr load : Collect(stmt.value, Op::kLoad)) accesses.push_back({load, nullptr});
  });
  std::erase_if(accesses, [&](const Access& a) { return declared.contains(a.element->buffer); });
  return accesses;
}

// Where execution `first` comes before the other, with the loops in this order.
isl::set Before(Model& model, std::span<const Index> vars, int first) {
  isl::set before = model.Universe().complement();
  isl::set tied = model.Universe();
  for (const Index var : vars) {
    const isl::pw_aff a = model.Value(var, first);
    const isl::pw_aff b = model.Value(var, 1 - first);
    before = before.unite(tied.intersect(a.lt_set(b)));
    tied = tied.intersect(a.eq_set(b));
  }
  return before;
}

// Looks for two accesses to one element, at least one a write, whose executions are `related`.
std::optional<std::string> FindDependence(const Stmt& loop,
                                          const std::function<isl::set(Model&)>& related,
                                          const std::function<bool(const Stmt&)>& may_regroup) {
  Model model;
  model.Duplicate(loop.var);
  ForEach(loop.body, [&](const Stmt& stmt) {
    if (stmt.IsLoop()) model.Duplicate(stmt.var);
  });
  const isl::set pairs = related(model);
  const auto regroups = [&](const Access& access) {
    return access.writer && access.writer->Is(Stmt::Kind::kAccumulate) &&
           may_regroup(*access.writer);
  };
  const std::vector<Access> accesses = SharedAccesses(loop.body);
  for (const Access& first : accesses) {
    for (const Access& second : accesses) {
      if (first.element->buffer != second.element->buffer) continue;
      if (!first.writer && !second.writer) continue;
      if (regroups(first) && regroups(second) && first.writer->combine == second.writer->combine) {
        continue;
      }
      const Indices a = first.element.indices();
      const Indices b = second.element.indices();
      isl::set conflict = pairs;
      for (size_t i = 0; i < a.size() && a.size() == b.size(); ++i) {
        conflict = conflict.intersect(model.Value(a[i], 0).eq_set(model.Value(b[i], 1)));
      }
      if (model.Feasible(conflict).is_empty()) continue;
      return fmt::format("the {} of {} must come before a later iteration's {} of {}",
                         first.writer ? "write" : "read", ToString(first.element),
                         second.writer ? "write" : "read", ToString(second.element));
    }
  }
  return {};
}

}  // namespace

Bounds CheckBounds(Index index, Index extent, Expr guard) try {
  constexpr int kMostSteps = 200'000;  // Its time can be exponential, and a run can check instead.
  if (ProvesInRange(index, extent)) return Bounds::kInside;
  Model model;
  model.GiveUpAfter(kMostSteps);
  const isl::pw_aff value = model.Value(index);
  const isl::set outside = value.lt_set(model.Number(0)).unite(value.ge_set(model.Value(extent)));
  const isl::set reads = model.Feasible(model.Where(guard));
  const isl::set faults = reads.intersect(outside);
  if (faults.is_empty()) return Bounds::kInside;
  const bool always = model.exact() && model.SizesOf(reads).is_subset(model.SizesOf(faults));
  return always ? Bounds::kOutside : Bounds::kUnknown;
} catch (const isl::exception&) {
  return Bounds::kUnknown;
}

std::optional<std::string> BrokenByReordering(const Stmt& loop, std::span<const Index> order) {
  Indices original;
  for (const Stmt* each : PerfectNest(loop)) original.push_back(each->var);
  return FindDependence(
      loop,
      [&](Model& model) { return Before(model, original, 0).intersect(Before(model, order, 1)); },
      [](const Stmt&) { return true; });
}

std::optional<std::string> BrokenByMapping(const Stmt& loop, Mapping mapping) {
  return FindDependence(
      loop, [&](Model& model) { return Before(model, std::span(&loop.var, 1), 0); },
      // Lanes can combine their terms for one target. Threads would race on it.
      [&](const Stmt& stmt) { return mapping == Mapping::kVector && !stmt.target.Uses(loop.var); });
}

}  // namespace tenfuse::ir
