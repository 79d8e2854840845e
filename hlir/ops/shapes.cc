#include "hlir/ops/shapes.h"

#include "ir/prover.h"

namespace tenfuse::hlir {

Indices With(Indices indices, size_t axis, Index value) {
  if (axis < indices.size()) indices[axis] = value;
  return indices;
}

Indices Inserted(Indices indices, size_t axis, Index value) {
  indices.insert(indices.begin() + static_cast<std::ptrdiff_t>(axis), value);
  return indices;
}

Indices Without(Indices indices, size_t axis) {
  if (axis < indices.size()) indices.erase(indices.begin() + static_cast<std::ptrdiff_t>(axis));
  return indices;
}

Indices AroundAxis(const Indices& shape, size_t axis) {
  if (shape.empty()) return {1, 1, 1};
  return {ir::Product(std::span(shape).first(axis)), shape[axis],
          ir::Product(std::span(shape).subspan(axis + 1))};
}

Value Reshaped(const OpContext& op, const Value& x, const Indices& shape) {
  if (x.shape == shape) return x;
  return op.Compute(shape,
                    [&](const Indices& i) { return x(Delinearize(Linearize(i, shape), x.shape)); });
}

Value Converted(const OpContext& op, const Value& x, DType dtype) {
  return x.dtype == dtype
             ? x
             : op.Compute(x.shape, [&](const Indices& i) { return Cast(x(i), dtype); });
}

void RequireSameShape(const OpContext& op, const Value& a, const Value& b) {
  const std::string_view text = "shapes must be equal, got {} and {}";
  op.Require(a.rank() == b.rank(), text, a.shape, b.shape);
  for (size_t axis = 0; axis < a.rank(); ++axis)
    op.RequireEqual(a.shape[axis], b.shape[axis], text, a.shape, b.shape);
}

bool IsChannelsLast(const OpContext& op, std::string_view attribute, const Value& x) {
  op.Require(x.rank() == 4, "needs rank 4, got shape {}", x.shape);
  return op.Choice(attribute, {"NCHW", "NHWC", "AnyLayout"}) == 1;
}

Expr OnlyElement(const OpContext& op, const Value& x, std::string_view role) {
  op.RequireEqual(ir::Product(x.shape), 1, "{} must have one element, got shape {}", role, x.shape);
  return x(Indices(x.rank(), 0));
}

Expr IsWithin(const OpContext& op, Index index, Index extent) {
  return NonNegative(op.context(), index) & IsLess(op.context(), index, extent);
}

DType CounterFor(Index size) {
  return ir::ProvesAtMost(size, std::numeric_limits<int32_t>::max()) ? DType::kInt32
                                                                     : DType::kInt64;
}

Value IndexTensor(const OpContext& op, size_t operand) {
  Value index = op.Operand(operand);
  op.Require(IsInteger(index.dtype), "the index needs an integer dtype, got {}", index.dtype);
  return index;
}

Expr AsInt64(Expr integer) {
  if (integer.dtype() == DType::kUInt64)
    integer = ir::Binary(Op::kMin, integer, Like(integer, std::numeric_limits<int64_t>::max()));
  return Cast(integer, DType::kInt64);
}

Expr CheckedPosition(const OpContext& op, Expr element, size_t axis, Index size) {
  const Expr given = AsInt64(element);
  const Expr end(op.context(), size);
  const Expr position =
      IsSignedInteger(element.dtype()) ? Select(given < 0, given + end, given) : given;
  const Expr inside = Cast(position, DType::kUInt64) < Cast(end, DType::kUInt64);
  return op.Checked(
      position, inside,
      fmt::format("index {} is out of range for axis {} of size {}", kBlank, axis, kBlank), given,
      size);
}

Value OffsetsOfTrue(const OpContext& op, const Value& truth) {
  Value offsets = op.NewResult({DType::kInt64, {kVaries}});
  op.Invoke(Routine::kNonzero, {truth}, {}, {offsets});
  return offsets;
}

// Dividing is cheaper once the algebra knows that the offset is not negative.
Indices PointAt(Expr offset, const Indices& shape) {
  return Delinearize(Max(offset.AsIndex(), 0), shape);
}

Value Scattered(const OpContext& op, const Value& x, const Value& updates, const Value& positions,
                size_t axis, bool adds) {
  const DType dtype = adds ? ir::ComputeType(x.dtype) : x.dtype;
  Indices sizes = AroundAxis(x.shape, axis);
  sizes.insert(sizes.end(), {ir::Product(positions.shape), adds});
  const Value result = op.NewResult({dtype, x.shape});
  op.Invoke(Routine::kScatter,
            {x.uniform ? Value{.dtype = dtype, .uniform = Cast(x.uniform, dtype)}
                       : Converted(op, x, dtype),
             Converted(op, updates, dtype), positions},
            sizes, {result});
  return Converted(op, result, x.dtype);
}

Values Sorted(const OpContext& op, const Value& x, size_t axis, bool descending, Index k) {
  Indices sizes = AroundAxis(x.shape, axis);
  sizes.insert(sizes.end(), {descending, k});
  const Indices shape = With(x.shape, axis, k);
  Values results = {op.NewResult({x.dtype, shape}), op.NewResult({DType::kInt64, shape}),
                    op.NewResult({DType::kInt64, x.shape})};
  op.Invoke(Routine::kSort, {x}, sizes, results);
  return results;
}

}  // namespace tenfuse::hlir
