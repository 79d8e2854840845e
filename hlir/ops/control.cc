#include "hlir/ops/control.h"

#include "hlir/ops/shapes.h"
#include "support/check.h"

namespace tenfuse::hlir {
namespace {

Value NewLabel(const OpContext& op) { return op.NewResult({.kind = Kind::kArray}); }

void Mark(const OpContext& op, Routine routine, const Value& label, const Values& operands = {}) {
  op.Invoke(routine, operands, {}, {}).label = label.buffer;
}

// Returns the label that it goes to if the predicate is false.
Value Branch(const OpContext& op, size_t operand) {
  const Value predicate = op.Operand(operand);
  op.Require(predicate.dtype == Bool(), "the predicate must be bool, got {}", predicate.dtype);
  OnlyElement(op, predicate, "the predicate");
  Value label = NewLabel(op);
  Mark(op, Routine::kJumpUnless, label, {predicate});
  return label;
}

Values Operands(const OpContext& op, size_t first, size_t count) {
  Values values;
  for (size_t i = first; i < first + count; ++i) {
    op.Require(op.KindOf(i) != Kind::kRows,
               "takes tensors and arrays; pass the parts of sparse rows");
    values.push_back(op.AnyOperand(i));
  }
  return values;
}

// The last move before the label, whose results are not known until both branches are.
Call& MoveBefore(const OpContext& op, const Value& label) {
  std::vector<Call>& calls = op.graph().calls;
  return *(std::ranges::find(calls.rbegin(), calls.rend(), label.buffer, &Call::label) + 1);
}

Values Cond(const OpContext& op) {
  const int64_t stage = op.Integer("stage");
  if (stage == 0) return {Branch(op, 0)};
  if (stage == 1) {
    const Value end = NewLabel(op);
    op.Invoke(Routine::kMove, Operands(op, 1, op.operand_count() - 1), {}, {});
    Mark(op, Routine::kJump, end);
    Mark(op, Routine::kLabel, op.AnyOperand(0));
    return {end};
  }
  const size_t count = op.operand_count() / 2;
  const Values if_true = Operands(op, 1, count);
  const Values if_false = Operands(op, 1 + count, count);
  const auto is_local = [&](Index size) { return IsNewerThan(size, op.Integer("start")); };
  Values results;
  for (size_t i = 0; i < count; ++i)
    results.push_back(op.NewResult(Either(op.name(), if_true[i], if_false[i], is_local)));
  const Call move = op.Invoke(Routine::kMove, if_false, {}, results);
  Call& other = MoveBefore(op, op.AnyOperand(0));
  other.results = move.results;
  other.bindings = move.bindings;
  Mark(op, Routine::kLabel, op.AnyOperand(0));
  return results;
}

// The builder settles a loop's types before it records them, but a file may claim any.
void RequireFits(const OpContext& op, const Value& inside, const Value& given, size_t start) {
  const auto is_local = [&](Index size) { return IsNewerThan(size, start); };
  const Value either = Either(op.name(), inside, given, is_local);
  op.Require(either.has_rank == inside.has_rank &&
                 either.shape == Either(op.name(), inside, inside, is_local).shape,
             "a value of shape {} cannot stand for one of {}", given.shape, inside.shape);
}

// The attribute "shape<i>" is what each trip has in common, and is absent for an unwritten array.
Values EnterLoop(const OpContext& op) {
  const Values initial = Operands(op, 0, op.operand_count());
  Values inside;
  for (Value like : initial) {
    const std::string shape = fmt::format("shape{}", inside.size());
    like.has_rank = op.Has(shape);
    if (like.has_rank) like.shape = op.Get<Indices>(shape);
    op.Require(like.has_rank || like.kind == Kind::kArray, "lacks the attribute {}", shape);
    inside.push_back(op.NewResult(like));
    RequireFits(op, inside.back(), initial[inside.size() - 1], op.first_result());
  }
  op.Invoke(Routine::kMove, initial, {}, inside);
  inside.insert(inside.begin(), NewLabel(op));
  Mark(op, Routine::kLabel, inside[0]);
  return inside;
}

Values WhileLoop(const OpContext& op) {
  const int64_t stage = op.Integer("stage");
  if (stage == 0) return EnterLoop(op);
  if (stage == 1) return {Branch(op, 1)};
  const size_t count = op.operand_count() / 2 - 1;
  const Values inside = Operands(op, 2, count);
  const Values next = Operands(op, 2 + count, count);
  const auto is_local = [&](Index size) { return IsNewerThan(size, op.Integer("start")); };
  const Value start = op.AnyOperand(1);
  const std::vector<Binding> bindings = MoveBefore(op, start).bindings;
  op.Invoke(Routine::kMove, next, {}, inside).bindings = bindings;
  Mark(op, Routine::kJump, start);
  Mark(op, Routine::kLabel, op.AnyOperand(0));
  Values results;
  for (size_t i = 0; i < count; ++i) {
    RequireFits(op, inside[i], next[i], op.Integer("start"));
    results.push_back(op.NewResult(Either(op.name(), inside[i], inside[i], is_local)));
  }
  op.Invoke(Routine::kMove, inside, {}, results);
  return results;
}

}  // namespace

Value Either(std::string_view user, const Value& a, const Value& b,
             const std::function<bool(Index)>& is_local) {
  const auto describe = [](const Value& x) {
    return fmt::format("{}{}{}", x.kind == Kind::kArray ? "an array of " : "", Name(x.dtype),
                       x.has_rank ? fmt::format(" of rank {}", x.rank()) : "");
  };
  if (a.kind != b.kind || a.dtype != b.dtype ||
      (a.has_rank && b.has_rank && a.rank() != b.rank())) {
    Fail("{}: a value must keep its kind, dtype and rank, got {} and {}", user, describe(a),
         describe(b));
  }
  Value either{.dtype = a.dtype,
               .shape = a.has_rank ? a.shape : b.shape,
               .kind = a.kind,
               .has_rank = a.has_rank || b.has_rank};
  for (size_t axis = 0; axis < either.rank(); ++axis) {
    if (is_local(either.shape[axis]) || (b.has_rank && b.shape[axis] != either.shape[axis]))
      either.shape[axis] = kVaries;
  }
  return either;
}

void AddControlOperators(Registry& registry) {
  registry["cond"] = Cond;
  registry["while_loop"] = WhileLoop;
}

}  // namespace tenfuse::hlir
