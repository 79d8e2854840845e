#pragma once

#include "hlir/operator.h"

// Pieces that strategies of several kinds are composed of.
namespace tenfuse::hlir {

// A shape or a point with one axis changed, added or dropped.
Indices With(Indices indices, size_t axis, Index value);
Indices Inserted(Indices indices, size_t axis, Index value);
Indices Without(Indices indices, size_t axis);

// The elements before an axis, its length, and the elements after it. A 0-D shape gives ones.
Indices AroundAxis(const Indices& shape, size_t axis);

// These give x itself if there is nothing to change.
Value Reshaped(const OpContext& op, const Value& x, const Indices& shape);
Value Converted(const OpContext& op, const Value& x, DType dtype);

void RequireSameShape(const OpContext& op, const Value& a, const Value& b);
// Of a 4-D tensor, by its layout attribute.
bool IsChannelsLast(const OpContext& op, std::string_view attribute, const Value& x);
Expr OnlyElement(const OpContext& op, const Value& x, std::string_view role);

// 0 <= index < extent.
Expr IsWithin(const OpContext& op, Index index, Index extent);
// The narrowest integer dtype that is sure to count to this size, and as far below zero.
DType CounterFor(Index size);

Value IndexTensor(const OpContext& op, size_t operand);
// An integer of any dtype. One above int64 saturates, and so stays out of any range.
Expr AsInt64(Expr integer);
// An index tensor's element as a position from the start, which fails the call if out of range.
Expr CheckedPosition(const OpContext& op, Expr element, size_t axis, Index size);

// The row-major offsets of the true elements, and the point at such an offset.
Value OffsetsOfTrue(const OpContext& op, const Value& truth);
Indices PointAt(Expr offset, const Indices& shape);

// x with slice j of `updates` put in place of, or added to, its slice positions[j]. The positions
// are int64 and in range.
Value Scattered(const OpContext& op, const Value& x, const Value& updates, const Value& positions,
                size_t axis, bool adds);

// The first k values along the axis in order, their indices, and the rank of every element.
Values Sorted(const OpContext& op, const Value& x, size_t axis, bool descending, Index k);

}  // namespace tenfuse::hlir
