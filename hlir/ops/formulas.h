#pragma once

#include "hlir/operator.h"

// Pointwise operators from formulas. A formula sees float32 in place of a 16-bit float, and its
// result is rounded once.
namespace tenfuse::hlir {

using Elements = std::vector<Expr>;
Value Broadcast(const OpContext& op, const Values& operands,
                const std::function<Expr(const Elements&)>& function);
Expr Narrow(Expr result, DType dtype);

using UnaryFormula = std::function<Expr(const OpContext&, Expr)>;
Strategy OfOne(Domain domain, const UnaryFormula& formula);
Strategy OfOne(Domain domain, const std::function<Expr(Expr)>& formula);
Strategy OfOne(Domain domain, Op primitive);

using BinaryFormula = std::function<Expr(const OpContext&, Expr, Expr)>;
Strategy OfTwo(Domain domain, const BinaryFormula& formula);
Strategy OfTwo(Domain domain, const std::function<Expr(Expr, Expr)>& formula);
Strategy OfTwo(Domain domain, Op primitive, std::optional<Op> on_bool = {});

// The attribute "axis" puts the first axis of the lower-rank operand against that of the other.
void Align(const OpContext& op, Values& operands);

Expr IsInf(Expr x);
Expr IsFinite(Expr x);

}  // namespace tenfuse::hlir
