// Tensor arrays. Each operator gives a new array, which shares its elements with the old one.
#include "hlir/ops/control.h"
#include "hlir/ops/shapes.h"

namespace tenfuse::hlir {
namespace {

Value EmptyArray(DType dtype) { return {.dtype = dtype, .kind = Kind::kArray, .has_rank = false}; }

Value Holding(const OpContext& op, const Value& array, const Value& x) {
  op.Require(x.dtype == array.dtype, "the array holds {}, got {}", array.dtype, x.dtype);
  op.Require(!array.has_rank || x.rank() == array.rank(),
             "the array holds tensors of rank {}, got shape {}", array.rank(), x.shape);
  return Either(op.name(), array, {.dtype = x.dtype, .shape = x.shape, .kind = Kind::kArray},
                [](Index) { return false; });
}

Value WrittenArray(const OpContext& op) {
  Value array = op.OperandOf(0, Kind::kArray);
  op.Require(array.has_rank, "nothing has been written to the array");
  return array;
}

// The first element of an integer operand. `is_list` allows it to have more.
Expr Position(const OpContext& op, size_t operand, bool is_list) {
  const Value given = op.Operand(operand);
  op.Require(IsInteger(given.dtype), "a position must be an integer, got {}", given.dtype);
  if (!is_list) return AsInt64(OnlyElement(op, given, "a position"));
  op.RequireAtMost(1, ir::Product(given.shape), "needs at least one position, got shape {}",
                   given.shape);
  return AsInt64(given(Indices(given.rank(), 0)));
}

// Positions that are sizes cost no kernel, and no copy from a device.
Value InvokeAt(const OpContext& op, Routine routine, Values operands,
               const std::vector<Expr>& positions, const Value& like) {
  const bool known = std::ranges::all_of(
      positions, [](Expr e) { return e.op() <= Op::kConst && e->uses.empty(); });
  Indices sizes;
  for (const Expr position : positions) {
    if (known) {
      sizes.push_back(position.AsIndex());
    } else {
      operands.push_back(op.Compute({}, [&](const Indices&) { return position; }));
    }
  }
  Value result = op.NewResult(like);
  op.Invoke(routine, operands, sizes, {result});
  return result;
}

Values CreateArray(const OpContext& op) {
  Value array = EmptyArray(op.Get<DType>("dtype"));
  Values elements;
  for (size_t i = 0; i < op.operand_count(); ++i)
    array = Holding(op, array, elements.emplace_back(op.Operand(i)));
  return {InvokeAt(op, Routine::kNewArray, elements, {}, array)};
}

// Operands: the element, the position, and maybe the array.
Values ArrayWrite(const OpContext& op) {
  const Value x = op.Operand(0);
  const Value array = op.operand_count() > 2
                          ? op.OperandOf(2, Kind::kArray)
                          : InvokeAt(op, Routine::kNewArray, {}, {}, EmptyArray(x.dtype));
  return {InvokeAt(op, Routine::kWriteArray, {array, x}, {Position(op, 1, false)},
                   Holding(op, array, x))};
}

Strategy Reading(Routine routine) {
  return [=](const OpContext& op) -> Values {
    const Value array = WrittenArray(op);
    return {InvokeAt(op, routine, {array}, {Position(op, 1, routine == Routine::kPickElement)},
                     {array.dtype, array.shape})};
  };
}

Values SliceArray(const OpContext& op) {
  const Value array = op.OperandOf(0, Kind::kArray);
  return {InvokeAt(op, Routine::kSliceArray, {array},
                   {Position(op, 1, true), Position(op, 2, true)}, array)};
}

Values ArrayLength(const OpContext& op) {
  const Value array = op.OperandOf(0, Kind::kArray);
  const Index length = op.NewSymbol();
  op.Invoke(Routine::kMove, {array}, {}, {op.NewResult(array)}).bindings = {
      {length, 0, Binding::kLength}};
  return {op.Compute({1}, [&](const Indices&) { return Expr(op.context(), length); })};
}

Values ArrayToTensor(const OpContext& op) {
  const Value array = WrittenArray(op);
  const bool stacks = op.Get<bool>("use_stack");
  const size_t axis = op.Axis(op.Get<Index>("axis"), array.rank() + (stacks ? 1 : 0));
  const Value sizes = op.NewResult({DType::kInt64, {kVaries}});
  const Index length = sizes.shape[0];
  const Index joined = stacks                         ? length
                       : array.shape[axis] == kVaries ? kVaries
                                                      : array.shape[axis] * length;
  Values results = {
      op.NewResult({array.dtype, (stacks ? Inserted : With)(array.shape, axis, joined)}), sizes};
  op.Invoke(Routine::kJoinArray, {array}, {static_cast<int64_t>(axis), stacks}, results);
  return results;
}

}  // namespace

void AddArrayOperators(Registry& registry) {
  registry["create_array"] = CreateArray;
  registry["array_write"] = ArrayWrite;
  registry["array_read"] = Reading(Routine::kReadArray);
  registry["slice_array_dense"] = Reading(Routine::kPickElement);
  registry["slice_array"] = SliceArray;
  registry["array_length"] = ArrayLength;
  registry["array_to_tensor"] = ArrayToTensor;
}

}  // namespace tenfuse::hlir
