// Reductions, and the normalisations that are composed of them.
#include <numeric>

#include "hlir/operator.h"

namespace tenfuse::hlir {
namespace {

using ir::Unary;
using Element = std::function<Expr(const Indices&)>;

// A shape parted into rows and the axes along a row. A 0-D tensor is one row of one element.
class Rows {
 public:
  Rows(const OpContext& op, const Indices& shape, std::span<const size_t> axes)
      : op_(op), shape_(shape) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      (std::ranges::count(axes, axis) > 0 ? along_ : kept_).push_back(axis);
    }
  }

  static Rows From(const OpContext& op, const Indices& shape, size_t first_axis) {
    std::vector<size_t> axes(shape.size() - first_axis);
    std::iota(axes.begin(), axes.end(), first_axis);
    return {op, shape, axes};
  }

  Indices RowOf(const Indices& indices) const { return Pick(indices, kept_); }
  Indices Along(const Indices& indices) const { return Pick(indices, along_); }
  Index Length() const { return ir::Product(Along(shape_)); }

  Value Reduce(Op combine, const Element& element) const {
    return op_.Reduce(combine, RowOf(shape_), Along(shape_), [&](const Indices& i) {
      Indices indices(shape_.size());
      for (size_t k = 0; k < i.size(); ++k) {
        indices[k < kept_.size() ? kept_[k] : along_[k - kept_.size()]] = i[k];
      }
      return element(indices);
    });
  }

  Value Mean(const Element& element) const {
    const Value sum = Reduce(Op::kAdd, element);
    return Map(sum,
               [&](Expr total) { return total / Cast(Expr(op_.context(), Length()), sum.dtype); });
  }

  Value Map(const Value& per_row, const std::function<Expr(Expr)>& function) const {
    return op_.Compute(per_row.shape, [&](const Indices& i) { return function(per_row(i)); });
  }

  // The operator's result, from one value for each row.
  Value Finish(const Value& per_row, DType dtype, bool keep_axes) const {
    Indices shape = keep_axes ? shape_ : per_row.shape;
    if (keep_axes) {
      for (const size_t axis : along_) shape[axis] = 1;
    }
    return op_.Compute(
        shape, [&](const Indices& i) { return Cast(per_row(keep_axes ? RowOf(i) : i), dtype); });
  }

 private:
  static Indices Pick(const Indices& from, const std::vector<size_t>& axes) {
    Indices picked;
    for (const size_t axis : axes) picked.push_back(from[axis]);
    return picked;
  }

  const OpContext& op_;
  Indices shape_;
  std::vector<size_t> kept_;
  std::vector<size_t> along_;
};

// An empty list means all axes.
Rows ListedAxes(const OpContext& op, const Value& x) {
  const std::vector<size_t> axes = op.Axes("axes", std::max<size_t>(x.rank(), 1));
  return axes.empty() ? Rows::From(op, x.shape, 0) : Rows(op, x.shape, axes);
}

Element Widened(const Value& x) {
  return [=](const Indices& i) { return Widen(x(i)); };
}

Strategy Reduction(Domain domain, Op combine) {
  return [=](const OpContext& op) -> Values {
    const Value x = op.Operand(0, domain);
    const Rows rows = ListedAxes(op, x);
    const bool keep_axes = op.Get<bool>("keepdim");
    if (domain != Domain::kBool && (combine == Op::kMax || combine == Op::kMin)) {
      op.RequireAtMost(1, rows.Length(), "cannot reduce over no elements, got shape {}", x.shape);
    }
    if (x.dtype != Bool())
      return {rows.Finish(rows.Reduce(combine, Widened(x)), x.dtype, keep_axes)};
    // Truth values gather in int32, which fills a vector lane as a comparison's result does.
    const bool all = combine == Op::kMul || combine == Op::kMin;
    const Value found = rows.Reduce(
        Op::kOr, [&](const Indices& i) { return -Cast(all ? ~x(i) : x(i), DType::kInt32); });
    const Value truth =
        rows.Map(found, [&](Expr any) { return all ? Equal(any, 0) : ~Equal(any, 0); });
    return {rows.Finish(truth, Bool(), keep_axes)};
  };
}

Values ReduceMean(const OpContext& op) {
  const Value x = op.Operand(0, Domain::kFloat);
  const Rows rows = ListedAxes(op, x);
  return {rows.Finish(rows.Mean(Widened(x)), x.dtype, op.Get<bool>("keepdim"))};
}

// x minus its row's maximum. That maximum may miss a NaN, which still reaches the row's sum.
Element Shifted(const Value& x, const Rows& rows) {
  const Value peak = rows.Reduce(Op::kLarger, Widened(x));
  return [=](const Indices& i) { return Widen(x(i)) - peak(rows.RowOf(i)); };
}

Values Softmax(const OpContext& op) {
  const Value x = op.Operand(0, Domain::kFloat);
  const Rows rows = ListedAxes(op, x);
  const Element shifted = Shifted(x, rows);
  const Value e = op.Compute(
      x.shape, [&](const Indices& i) { return Unary(Op::kExpOfNonPositive, shifted(i)); });
  const Value scale = rows.Map(rows.Reduce(Op::kAdd, e), [](Expr sum) { return 1 / sum; });
  return {op.Compute(x.shape,
                     [&](const Indices& i) { return Cast(e(i) * scale(rows.RowOf(i)), x.dtype); })};
}

Values LogSoftmax(const OpContext& op) {
  const Value x = op.Operand(0, Domain::kFloat);
  const Rows rows = ListedAxes(op, x);
  const Element shifted = Shifted(x, rows);
  const Value sum = rows.Reduce(
      Op::kAdd, [&](const Indices& i) { return Unary(Op::kExpOfNonPositive, shifted(i)); });
  const Value log_sum = rows.Map(sum, [](Expr total) { return Unary(Op::kLog, total); });
  return {op.Compute(x.shape, [&](const Indices& i) {
    return Cast(shifted(i) - log_sum(rows.RowOf(i)), x.dtype);
  })};
}

// layer_norm, or rms_norm if not centred. The variance takes a second pass, so a large mean does
// not cancel it.
Strategy Normalisation(bool centred) {
  return [=](const OpContext& op) -> Values {
    const Value x = op.Operand(0, Domain::kFloat);
    const size_t axis = op.Axis(op.Get<Index>("begin_norm_axis"), std::max<size_t>(x.rank(), 1));
    const Rows rows = Rows::From(op, x.shape, axis);
    size_t next_operand = 1;
    const auto parameter = [&](std::string_view name) -> std::optional<Value> {
      if (!op.Get<bool>(name)) return {};
      Value given = op.Operand(next_operand++);
      op.Require(given.dtype == x.dtype || given.dtype == ir::ComputeType(x.dtype),
                 "{} must have x's dtype {}, got {}", name, x.dtype, given.dtype);
      const Indices wanted = rows.Along(x.shape);
      const std::string_view text = "{} must have shape {}, got {}";
      op.Require(given.rank() == wanted.size(), text, name, wanted, given.shape);
      for (size_t i = 0; i < wanted.size(); ++i) {
        op.RequireEqual(given.shape[i], wanted[i], text, name, wanted, given.shape);
      }
      return given;
    };
    const std::optional<Value> scale = parameter("scale");
    const std::optional<Value> bias = parameter("bias");

    const Value mean = centred ? rows.Mean(Widened(x)) : Value();
    const auto deviation = [&](const Indices& i) {
      return centred ? Widen(x(i)) - mean(rows.RowOf(i)) : Widen(x(i));
    };
    const Value variance = rows.Mean([&](const Indices& i) { return deviation(i) * deviation(i); });
    const Value factor = rows.Map(
        variance, [&](Expr v) { return 1 / Unary(Op::kSqrt, v + op.Get<double>("epsilon")); });
    return {op.Compute(x.shape, [&](const Indices& i) {
      Expr y = deviation(i) * factor(rows.RowOf(i));
      if (scale) y = y * Widen((*scale)(rows.Along(i)));
      if (bias) y = y + Widen((*bias)(rows.Along(i)));
      return Cast(y, x.dtype);
    })};
  };
}

Values ClipByNorm(const OpContext& op) {
  const Value x = op.Operand(0, Domain::kFloat);
  const double max_norm = op.Get<double>("max_norm");
  op.Require(max_norm > 0, "max_norm must be above 0, got {}", max_norm);
  const Rows whole = Rows::From(op, x.shape, 0);
  // The gradients that need clipping most are those whose squares overflow float32.
  const Value squares = whole.Reduce(Op::kAdd, [&](const Indices& i) {
    const Expr wide = Cast(x(i), DType::kFloat64);
    return wide * wide;
  });
  const Value factor = whole.Map(squares, [&](Expr sum) {
    const Expr norm = Unary(Op::kSqrt, sum);
    return Cast(Select(norm <= max_norm, Like(norm, 1), max_norm / norm), ir::ComputeType(x.dtype));
  });
  return {op.Compute(x.shape,
                     [&](const Indices& i) { return Cast(Widen(x(i)) * factor({}), x.dtype); })};
}

}  // namespace

void AddReductionOperators(Registry& registry) {
  registry["reduce_sum"] = Reduction(Domain::kAny, Op::kAdd);
  registry["reduce_prod"] = Reduction(Domain::kAny, Op::kMul);
  registry["reduce_max"] = Reduction(Domain::kAny, Op::kMax);
  registry["reduce_min"] = Reduction(Domain::kAny, Op::kMin);
  registry["reduce_all"] = Reduction(Domain::kBool, Op::kMin);
  registry["reduce_any"] = Reduction(Domain::kBool, Op::kMax);
  registry["reduce_mean"] = ReduceMean;
  registry["softmax"] = Softmax;
  registry["log_softmax"] = LogSoftmax;
  registry["layer_norm"] = Normalisation(true);
  registry["rms_norm"] = Normalisation(false);
  registry["clip_by_norm"] = ClipByNorm;
}

}  // namespace tenfuse::hlir
