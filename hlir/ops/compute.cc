// Users' own operators. The builder traces a body into ordinary operations on single elements;
// `compute` closes them into a tensor, and proves or checks each read.
#include <map>

#include "hlir/manual/define.h"
#include "ir/polyhedral.h"
#include "ir/prover.h"
#include "support/check.h"

namespace tenfuse::hlir {
namespace {

// int64 arithmetic on indices, as a term of the algebra. The algebra assumes that nothing wraps,
// so it takes only the modest factors that index arithmetic has, and not those of a hash.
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

Index ToIndex(Expr e) { return IndexReader()(e).value_or(e.AsIndex()); }

// Keeps `//` and `%` of indices in the algebra, where they can be proved in range.
Strategy OnIndices(const Strategy& on_values, Index (*divide)(Index, Index)) {
  return [=](const OpContext& op) -> Values {
    const Values operands = op.OperandsAlike();
    if (operands[0].traced && operands[1].uniform && operands[1].rank() == 0) {
      const auto dividend = IndexReader()(operands[0].uniform);
      const auto divisor = IndexReader()(operands[1].uniform);
      if (dividend && divisor && divisor->IsSize() && ir::ProvesNonNegative(*divisor)) {
        const Expr result(op.context(), divide(*dividend, *divisor));
        const Expr ok = NonNegative(op.context(), *divisor - 1);
        return {Traced(op.Checked(result, ok, "integer division by zero"))};
      }
    }
    return on_values(op);
  };
}

Expr Element(const OpContext& op, size_t operand, std::string_view role) {
  const Value value = op.Operand(operand);
  op.Require(value.rank() == 0, "{} must be a single element, got shape {}", role, value.shape);
  return value({});
}

Index IndexOperand(const OpContext& op, size_t operand, std::string_view role) {
  const Expr element = Element(op, operand, role);
  op.Require(IsInteger(element.dtype()), "{} must be an integer, got {}", role, element.dtype());
  return ToIndex(Cast(element, DType::kInt64));
}

// A variable's range is a size. A reduction whose extent varies masks the rest off.
Values NewIndex(const OpContext& op) {
  const Index extent = IndexOperand(op, 0, "an extent");
  const std::optional<Index> bound = ir::UpperBound(extent);
  op.Require(bound.has_value(),
             "an extent can depend on sizes and indices, but not on data; "
             "reduce over a size and use select");
  return {Traced(Expr(op.context().NewVar(Max(bound.value_or(0), 0)).node()))};
}

Values ReadElement(const OpContext& op) {
  const Value x = op.Operand(0);
  op.Require(x.buffer != nullptr && op.operand_count() == x.rank() + 1,
             "needs one index for each axis of shape {}, got {}", x.shape, op.operand_count() - 1);
  Indices indices;
  for (size_t i = 1; i < op.operand_count(); ++i)
    indices.push_back(IndexOperand(op, i, "an index"));
  return {Traced(ir::Load(x.buffer, indices))};
}

// Operands: the index, its extent, and the term.
Strategy ReduceOver(Op combine) {
  return [=](const OpContext& op) -> Values {
    const Index var = IndexOperand(op, 0, "an index");
    const Index extent = IndexOperand(op, 1, "an extent");
    const Expr given = Element(op, 2, "the body's result");
    op.RequireDomain(given.dtype(), Domain::kNumber);
    const DType dtype = ir::ComputeType(given.dtype());
    const Expr identity = FromBits(op.context(), dtype, IdentityOf(combine, dtype));
    const Expr inside =
        var.extent() == Max(extent, 0) ? True(op.context()) : IsLess(op.context(), var, extent);
    Expr result = Cast(Reduce(combine, var, Select(inside, Widen(given), identity)), given.dtype());
    if (combine == Op::kMax || combine == Op::kMin) {
      const std::string_view text = "cannot reduce over no elements";
      op.Require(!ir::ProvesAtMost(extent, 0), text);
      result = op.Checked(result, NonNegative(op.context(), extent - 1), std::string(text));
    }
    return {Traced(result)};
  };
}

// Turns a traced element into a definition's body.
class BodyCloser {
 public:
  explicit BodyCloser(const OpContext& op) : op_(op) {}

  // The element, evaluated only where the guard holds.
  Expr Close(Expr e, Expr guard) {
    if (!NeedsGuard(e)) guard = True(op_.context());
    const std::pair key(e->serial, guard->serial);
    if (const auto found = done_.find(key); found != done_.end()) return found->second;
    return done_[key] = CloseNew(e, guard);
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

  Expr CloseNew(Expr e, Expr guard) {
    if (e->operands.empty()) return e;
    if (const Expr condition = AsIndexCondition(e)) return condition;
    std::vector<Expr> operands;
    for (size_t i = 0; i < e->operands.size(); ++i) {
      const bool branch = e.Is(Op::kSelect) && i > 0;
      const Expr inner = branch ? guard & (i == 1 ? operands[0] : ~operands[0]) : guard;
      // A branch that is never taken may be out of range.
      operands.push_back(inner.IsConstant(0) ? FromBits(op_.context(), e.dtype(), 0)
                                             : Close(e.operand(i), inner));
    }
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
};

// Operands: the indices, the element, and the tensors that its schedule names.
Values Compute(const OpContext& op) {
  const auto& shape = op.Get<Indices>("shape");
  op.RequireSizes(shape);
  Indices vars;
  for (size_t i = 0; i < shape.size(); ++i) vars.push_back(IndexOperand(op, i, "an index"));
  const Expr element = Element(op, shape.size(), "the body's result");
  for (const int id : element->uses) {
    op.Require(id < 0 || std::ranges::contains(vars, id, &Index::id),
               "the body uses an index that belongs to another body");
  }
  const size_t first = op.graph().definitions.size();
  const Expr closed = BodyCloser(op).Close(element, True(op.context()));
  const Expr body = Substitute(closed, vars, AxesOf(op.context(), shape));
  return {op.Has("schedule") ? DefineScheduled(op, shape, body, first)
                             : op.Define(Op::kAdd, shape, {}, body)};
}

}  // namespace

void AddComputeOperators(Registry& registry) {
  registry["index"] = NewIndex;
  registry["element"] = ReadElement;
  registry["sum_over"] = ReduceOver(Op::kAdd);
  registry["prod_over"] = ReduceOver(Op::kMul);
  registry["max_over"] = ReduceOver(Op::kMax);
  registry["min_over"] = ReduceOver(Op::kMin);
  registry["compute"] = Compute;
  registry["floor_divide"] = OnIndices(registry.at("floor_divide"), ir::operator/);
  registry["mod"] = OnIndices(registry.at("mod"), ir::operator%);
}

}  // namespace tenfuse::hlir
