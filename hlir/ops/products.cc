// Plain sums of products. The schedules find them by their form: see hlir/contraction.h.
#include <cmath>

#include "hlir/ops/rows.h"
#include "hlir/ops/shapes.h"

namespace tenfuse::hlir {
namespace {

Indices Part(const Indices& all, size_t begin, size_t end) {
  return {all.begin() + std::ptrdiff_t(begin), all.begin() + std::ptrdiff_t(end)};
}
Indices Joined(Indices first, const Indices& second) {
  first.append_range(second);
  return first;
}
Indices BatchOf(const Indices& shape, size_t own_axes) {
  return Part(shape, 0, shape.size() - std::min(own_axes, shape.size()));
}

// One side of a product: a vector, or matrices with one axis that is summed over.
struct Factor {
  Value value;
  bool sums_last;

  bool IsVector() const { return value.rank() == 1; }
  Index Terms() const { return value.shape[value.rank() - (IsVector() || sums_last ? 1 : 2)]; }
  Indices Kept() const {
    return IsVector() ? Indices{} : Indices{value.shape[value.rank() - (sums_last ? 2 : 1)]};
  }
  Expr At(const Indices& batch, const Indices& point, Index kept, Index term) const {
    if (IsVector()) return Widen(value({term}));
    return Widen(value(Joined(BroadcastIndices(BatchOf(value.shape, 2), batch, point),
                              sums_last ? Indices{kept, term} : Indices{term, kept})));
  }
};

Values Matmul(const OpContext& op) {
  const Values operands = op.OperandsAlike(Domain::kNumber);
  const Factor x{operands[0], !op.Get<bool>("transpose_x")};
  const Factor y{operands[1], op.Get<bool>("transpose_y")};
  const std::string_view text = "cannot multiply shapes {} and {}";
  op.Require(x.value.rank() > 0 && y.value.rank() > 0, text, x.value.shape, y.value.shape);
  op.RequireEqual(x.Terms(), y.Terms(), text, x.value.shape, y.value.shape);
  const double alpha = op.Get<double>("alpha");
  op.Require(IsFloat(x.value.dtype) || (alpha == std::trunc(alpha) && std::abs(alpha) < 0x1p63),
             "alpha must be a whole number for {}, got {}", x.value.dtype, alpha);
  const Indices batch = BroadcastShapes(op, BatchOf(x.value.shape, 2), BatchOf(y.value.shape, 2));
  const Indices shape = Joined(Joined(batch, x.Kept()), y.Kept());
  const Index terms = x.Terms().IsConstant() ? x.Terms() : y.Terms();
  const Value sum = op.Reduce(Op::kAdd, shape, {terms}, [&](const Indices& i) {
    return x.At(batch, i, i[batch.size()], i.back()) *
           y.At(batch, i, i[batch.size() + x.Kept().size()], i.back());
  });
  const Expr factor =
      ir::Constant(op.context(), IsFloat(sum.dtype) ? sum.dtype : DType::kInt64, alpha);
  return {op.Compute(shape, [&](const Indices& i) {
    return Cast(sum(i) * Cast(factor, sum.dtype), x.value.dtype);
  })};
}

Values Mul(const OpContext& op) {
  const Values operands = op.OperandsAlike(Domain::kNumber);
  const auto parted = [&](const Value& value, std::string_view attribute) {
    const int64_t count = op.Integer(attribute);
    op.Require(count >= 1 && count <= std::ssize(value.shape),
               "{} must be in [1, {}] for shape {}, got {}", attribute, value.rank(), value.shape,
               count);
    return std::pair(Part(value.shape, 0, count), Part(value.shape, count, value.rank()));
  };
  const Value& x = operands[0];
  const Value& y = operands[1];
  const bool turned = op.Get<bool>("is_infer");
  const auto ours = parted(x, "x_num_col_dims");
  auto theirs = parted(y, "y_num_col_dims");
  if (turned) std::swap(theirs.first, theirs.second);
  const Index terms = ir::Product(ours.second);
  op.RequireEqual(terms, ir::Product(theirs.first), "cannot multiply shapes {} and {}", x.shape,
                  y.shape);
  const Value sum =
      op.Reduce(Op::kAdd, Joined(ours.first, theirs.second), {terms}, [&](const Indices& i) {
        const Indices column = Part(i, ours.first.size(), i.size() - 1);
        const Indices term = Delinearize(i.back(), theirs.first);
        return Widen(x(Joined(Part(i, 0, ours.first.size()), Delinearize(i.back(), ours.second)))) *
               Widen(y(turned ? Joined(column, term) : Joined(term, column)));
      });
  return {Converted(op, sum, x.dtype)};
}

// Operands: q, k, v, and perhaps a mask.
class Attention {
 public:
  explicit Attention(const OpContext& op)
      : op_(op),
        operands_(op.OperandsAlike(Domain::kFloat, 0, 3)),
        q_(operands_[0]),
        k_(operands_[1]),
        v_(operands_[2]) {
    const std::string_view text = "q, k and v of shapes {}, {} and {} do not fit together";
    const size_t rank = q_.rank();
    op.Require(rank >= 2 && k_.rank() == rank && v_.rank() == rank, text, q_.shape, k_.shape,
               v_.shape);
    const auto require_equal = [&](Index a, Index b) {
      op.RequireEqual(a, b, text, q_.shape, k_.shape, v_.shape);
    };
    require_equal(q_.shape.back(), k_.shape.back());
    require_equal(k_.shape[rank - 2], v_.shape[rank - 2]);
    batch_ = BatchOf(q_.shape, 3);
    for (const Value* each : {&k_, &v_}) {
      batch_ = BroadcastShapes(op, batch_, BatchOf(each->shape, 3));
      if (rank == 2) continue;
      const Index heads = each->shape[rank - 3];
      require_equal(q_.shape[rank - 3] / heads * heads, q_.shape[rank - 3]);
    }
    rows_ = Joined(batch_, Part(q_.shape, batch_.size(), rank - 1));
  }

  Value Run() const {
    const Value scores = Scores();
    const size_t last = rows_.size();
    const Rows rows(op_, scores.shape, {&last, 1});
    // A row that is all masked has weights of 0, and not of NaN.
    const Value peak = rows.Map(rows.Reduce(Op::kLarger, scores),
                                [](Expr e) { return Select(Equal(e, -HUGE_VAL), Like(e, 0), e); });
    const Value weights = op_.Compute(scores.shape, [&](const Indices& i) {
      return Unary(Op::kExpOfNonPositive, scores(i) - peak(rows.RowOf(i)));
    });
    const Value scale = rows.Map(rows.Reduce(Op::kAdd, weights),
                                 [](Expr sum) { return Select(Equal(sum, 0), sum, 1 / sum); });
    const Value sum = op_.Reduce(
        Op::kAdd, Joined(rows_, {v_.shape.back()}), {scores.shape.back()}, [&](const Indices& i) {
          return weights(Without(i, last)) * Read(v_, i, i.back(), i[last]);
        });
    return op_.Compute(sum.shape, [&](const Indices& i) {
      return Cast(sum(i) * scale(Without(i, last)), q_.dtype);
    });
  }

 private:
  Expr Read(const Value& x, const Indices& i, Index row, Index column) const {
    Indices at = BroadcastIndices(BatchOf(x.shape, 3), batch_, i);
    if (const size_t axis = at.size(); x.rank() > 2)
      at.push_back(x.shape[axis] == rows_[axis] ? i[axis]
                                                : i[axis] / (rows_[axis] / x.shape[axis]));
    return Widen(x(Joined(at, {row, column})));
  }

  Value Scores() const {
    const size_t last = rows_.size();
    const Indices shape = Joined(rows_, {k_.shape[last - 1]});
    const Value products = op_.Reduce(Op::kAdd, shape, {q_.shape.back()}, [&](const Indices& i) {
      return Read(q_, i, i[last - 1], i.back()) * Read(k_, i, i[last], i.back());
    });
    const Expr depth = Cast(Expr(op_.context(), Max(q_.shape.back(), 1)), DType::kFloat64);
    const Expr scale =
        Cast(op_.Has("scale") ? Like(depth, op_.Get<double>("scale")) : 1 / Unary(Op::kSqrt, depth),
             products.dtype);
    const std::optional<Value> mask = Mask(shape);
    return op_.Compute(shape, [&](const Indices& i) {
      Expr score = products(i) * scale;
      Expr keeps = op_.Get<bool>("is_causal") ? NonNegative(op_.context(), i[last - 1] - i[last])
                                              : True(op_.context());
      if (mask) {
        const Expr element = (*mask)(BroadcastIndices(mask->shape, shape, i));
        mask->dtype == Bool() ? keeps = keeps& element : score = score + Widen(element);
      }
      return Select(keeps, score, Like(score, -HUGE_VALL));
    });
  }

  std::optional<Value> Mask(const Indices& shape) const {
    if (op_.operand_count() == 3) return {};
    Value mask = op_.Operand(3);
    op_.Require(
        mask.dtype == Bool() || mask.dtype == q_.dtype || mask.dtype == ir::ComputeType(q_.dtype),
        "the mask must be bool or have q's dtype {}, got {}", q_.dtype, mask.dtype);
    const std::string_view text = "a mask of shape {} does not broadcast to the scores' {}";
    op_.Require(mask.rank() <= shape.size(), text, mask.shape, shape);
    for (size_t i = 0; i < mask.rank(); ++i) {
      const Index gap = mask.shape[i] - shape[shape.size() - mask.rank() + i];
      op_.RequireAtMost(Min(Max(gap, -gap), BroadcastStep(mask.shape[i])), 0, text, mask.shape,
                        shape);
    }
    return mask;
  }

  const OpContext& op_;
  Values operands_;
  const Value& q_;
  const Value& k_;
  const Value& v_;
  Indices batch_;
  Indices rows_;  // The batch, the heads and the queries.
};

}  // namespace

void AddProductOperators(Registry& registry) {
  registry["matmul"] = Matmul;
  registry["mul"] = Mul;
  registry["scaled_dot_product_attention"] = [](const OpContext& op) {
    return Values{Attention(op).Run()};
  };
}

}  // namespace tenfuse::hlir
