#include "hlir/ops/body.h"

#include <map>
#include <set>

#include "ir/polyhedral.h"
#include "ir/prover.h"
#include "support/check.h"

namespace tenfuse::hlir {
namespace {

// The algebra assumes that nothing wraps, so it takes only the modest factors that index arithmetic
// has, and not those of a hash.
class IndexReader {
 public:
  std::optional<Index> operator()(Expr e) {
    if (const auto found = known_.find(e.node()); found != known_.end()) return found->second;
    std::optional<Index> index = Read(e);
    if (index && !IsModest(*index)) index.reset();
    return known_[e.node()] = index;
  }

 private:
  static bool IsModest(Index e) {
    constexpr int64_t kMaxFactor = int64_t{1} << 24;
    return std::abs(static_cast<double>(ConstantTerm(e))) <= kMaxSize &&
           std::ranges::all_of(Terms(e), [](const ir::Term& term) {
             return std::abs(term.coefficient) <= kMaxFactor &&
                    ir::Factors(term.monomial).size() <= 3;
           });
  }

  std::optional<Index> Read(Expr e) {
    if (e.dtype() != DType::kInt64) return {};
    if (IsAlgebra(e.op()) || e.Is(Op::kConst)) return e.AsIndex();
    if (e.Is(Op::kNeg)) {
      const auto operand = (*this)(e.operand(0));
      return operand ? std::optional(-*operand) : std::nullopt;
    }
    if (e.op() < Op::kAdd) return {};
    const auto a = (*this)(e.operand(0));
    const auto b = (*this)(e.operand(1));
    if (!a || !b) return {};
    switch (e.op()) {
      case Op::kAdd: return *a + *b;
      case Op::kSub: return *a - *b;
      case Op::kMin: return Min(*a, *b);
      case Op::kMax: return Max(*a, *b);
      case Op::kMul: {
        const auto small = [](Index x) { return std::abs(ConstantTerm(x)) <= int64_t{1} << 24; };
        if ((a->IsSize() || b->IsSize()) && small(*a) && small(*b)) return *a * *b;
        return {};
      }
      default: return {};
    }
  }

  std::unordered_map<const ir::Node*, std::optional<Index>> known_;
};

class BodyCloser {
 public:
  explicit BodyCloser(const OpContext& op) : op_(op) {}

  // The element, evaluated only where the guard holds.
  Expr Close(Expr e, Expr guard) {
    if (!NeedsGuard(e)) guard = True(op_.context());
    const auto known = [&](Expr under) { return done_.find({e->serial, under->serial}); };
    // What is evaluated around a select need not be again in its branches.
    for (const Expr outer : around_) {
      if (known(outer) != done_.end()) return known(outer)->second;
    }
    if (known(guard) != done_.end()) return known(guard)->second;
    return done_[{e->serial, guard->serial}] = CloseNew(e, guard);
  }

 private:
  bool NeedsGuard(Expr e) {
    if (const auto found = needs_guard_.find(e.node()); found != needs_guard_.end()) {
      return found->second;
    }
    bool needs =
        e.Is(Op::kCheck) ||
        (e.Is(Op::kLoad) && !std::ranges::equal(e.indices(), e->buffer->shape, ir::ProvesInRange));
    for (const ir::Node* operand : e->operands) needs = needs || NeedsGuard(Expr(operand));
    return needs_guard_[e.node()] = needs;
  }

  // Those that are evaluated whenever it is.
  std::vector<Expr> CertainOperands(Expr e) {
    if (e.Is(Op::kReduce)) return {};
    if (!e.Is(Op::kSelect)) return std::vector<Expr>(e->operands.begin(), e->operands.end());
    std::vector<Expr> certain = InBothBranches(e);
    certain.push_back(e.operand(0));
    return certain;
  }

  // Such as y in select(c, y + x[i], y). A copy under each guard would double at every select.
  const std::vector<Expr>& InBothBranches(Expr select) {
    const auto [entry, is_new] = in_both_.try_emplace(select.node());
    std::vector<Expr>& common = entry->second;
    if (!is_new) return common;
    const auto earlier = [](Expr a, Expr b) { return a->serial < b->serial; };
    using Frontier = std::set<Expr, decltype(earlier)>;
    std::array sides = {Frontier{select.operand(1)}, Frontier{select.operand(2)}};
    while (!sides[0].empty() && !sides[1].empty()) {
      const size_t side = earlier(*sides[0].rbegin(), *sides[1].rbegin());
      const Expr latest = sides[side].extract(std::prev(sides[side].end())).value();
      if (!NeedsGuard(latest)) continue;
      if (sides[1 - side].erase(latest) > 0) {
        common.push_back(latest);
      } else {
        sides[side].insert_range(CertainOperands(latest));
      }
    }
    return common;
  }

  Expr CloseSelect(Expr e, Expr guard) {
    const Expr condition = Close(e.operand(0), guard);
    for (const Expr common : InBothBranches(e)) Close(common, guard);
    const auto branch = [&](size_t i, Expr inner) {
      // One that is never taken may be out of range.
      return inner.IsConstant(0) ? FromBits(op_.context(), e.dtype(), 0)
                                 : Close(e.operand(i), inner);
    };
    around_.push_back(guard);
    const std::array operands = {condition, branch(1, guard & condition),
                                 branch(2, guard & ~condition)};
    around_.pop_back();
    return Rebuild(e, operands);
  }

  Expr CloseNew(Expr e, Expr guard) {
    if (e->operands.empty()) return e;
    if (const Expr condition = AsIndexCondition(e)) return condition;
    if (e.Is(Op::kSelect)) return CloseSelect(e, guard);
    std::vector<Expr> operands;
    for (const ir::Node* operand : e->operands) operands.push_back(Close(Expr(operand), guard));
    if (e.Is(Op::kCheck)) operands[1] = operands[1] | ~guard;
    if (e.Is(Op::kReduce))
      return Extract(static_cast<Op>(e->value), operands[0].AsIndex(), operands[1]);
    const Expr rebuilt = Rebuild(e, operands);
    return e.Is(Op::kLoad) ? CheckRead(rebuilt, guard) : rebuilt;
  }

  Expr AsIndexCondition(Expr e) {
    if (!IsComparison(e.op())) return {};
    const auto a = read_index_(e.operand(0));
    const auto b = read_index_(e.operand(1));
    if (!a || !b) return {};
    const Expr at_most = NonNegative(op_.context(), *b - *a - (e.Is(Op::kLess) ? 1 : 0));
    return e.Is(Op::kEqual) ? at_most & NonNegative(op_.context(), *a - *b) : at_most;
  }

  Expr CheckRead(Expr load, Expr guard) {
    ir::Context& context = op_.context();
    const Indices& shape = load->buffer->shape;
    Indices indices = load.indices();
    std::vector<Expr> checks;
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      const ir::Bounds bounds = CheckBounds(indices[axis], shape[axis], guard);
      if (bounds == ir::Bounds::kInside) continue;
      op_.Require(bounds != ir::Bounds::kOutside, "{}index {} leaves axis {} of shape {}", Label(),
                  indices[axis], axis, shape);
      const Expr index(context, indices[axis]);
      const Expr inside =
          Cast(index, DType::kUInt64) < Cast(Expr(context, shape[axis]), DType::kUInt64);
      const std::string text = fmt::format("{}index {} is out of range for axis {} of size {}",
                                           Label(), kBlank, axis, kBlank);
      const Expr ok = inside | ~guard;
      // The load keeps a plain index, which a vector can follow. The check runs first.
      checks.push_back(op_.Checked(index, ok, text, index, shape[axis]));
      guard = guard & inside;
    }
    Expr result = ir::Load(load->buffer, indices, guard);
    for (const Expr check : checks) result = After(check, result);
    return result;
  }

  // A reduction becomes a tensor of its own, over the variables that it depends on.
  Expr Extract(Op combine, Index var, Expr term) {
    Indices vars;
    for (const Expr each : Collect(term, Op::kVar)) {
      if (each.AsIndex() != var) vars.push_back(each.AsIndex());
    }
    std::ranges::sort(vars, {}, &Index::id);
    const Indices kept = vars;
    vars.push_back(var);
    Indices extents;
    for (const Index each : vars) extents.push_back(each.extent());
    const Expr body = Substitute(term, vars, AxesOf(op_.context(), extents));
    extents.pop_back();
    return op_.Define(combine, extents, {var.extent()}, body)(kept);
  }

  std::string Label() const {
    const auto& name = op_.Get<std::string>("name");
    return name.empty() ? "" : "in '" + name + "', ";
  }

  const OpContext& op_;
  IndexReader read_index_;
  std::map<std::pair<int, int>, Expr> done_;
  std::unordered_map<const ir::Node*, bool> needs_guard_;
  std::unordered_map<const ir::Node*, std::vector<Expr>> in_both_;
  std::vector<Expr> around_;  // The guards of the selects that are being closed.
};

}  // namespace

std::optional<Index> ReadIndex(Expr e) { return IndexReader()(e); }

Expr CloseBody(const OpContext& op, Expr element) {
  return BodyCloser(op).Close(element, True(op.context()));
}

}  // namespace tenfuse::hlir
