#include "hlir/ops/rows.h"
#include "hlir/ops/shapes.h"

namespace tenfuse::hlir {
namespace {

using ir::Unary;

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

Expr InverseDeviation(const OpContext& op, Expr variance) {
  return 1 / Unary(Op::kSqrt, variance + op.Get<double>("epsilon"));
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
    const Value factor = rows.Map(variance, [&](Expr v) { return InverseDeviation(op, v); });
    return {op.Compute(x.shape, [&](const Indices& i) {
      Expr y = deviation(i) * factor(rows.RowOf(i));
      if (scale) y = y * Widen((*scale)(rows.Along(i)));
      if (bias) y = y + Widen((*bias)(rows.Along(i)));
      return Cast(y, x.dtype);
    })};
  };
}

// The rows of a batch norm, one for each channel, and its operands of one value for each.
class Channels {
 public:
  Channels(const OpContext& op, const Value& x, size_t first_parameter)
      : parameters_(op.OperandsAlike(Domain::kFloat, first_parameter)),
        rows_(op, x.shape, OtherAxes(op, x)) {
    op.Require(dtype() == x.dtype || dtype() == ir::ComputeType(x.dtype),
               "the parameters must have x's dtype {}, got {}", x.dtype, dtype());
    const Indices wanted = rows_.RowOf(x.shape);
    for (const Value& parameter : parameters_) {
      const std::string_view text = "each parameter must have shape {}, got {}";
      op.Require(parameter.rank() == 1, text, wanted, parameter.shape);
      op.RequireEqual(parameter.shape[0], wanted[0], text, wanted, parameter.shape);
    }
  }

  const Rows& rows() const { return rows_; }
  DType dtype() const { return parameters_[0].dtype; }
  Expr operator()(size_t parameter, const Indices& channel) const {
    return Widen(parameters_[parameter](channel));
  }

 private:
  static std::vector<size_t> OtherAxes(const OpContext& op, const Value& x) {
    return IsChannelsLast(op, "data_layout", x) ? std::vector<size_t>{0, 1, 2}
                                                : std::vector<size_t>{0, 2, 3};
  }

  Values parameters_;
  Rows rows_;
};

// Operands: x, then scale, bias, mean and variance.
Values BatchNorm(const OpContext& op) {
  const Value x = op.Operand(0, Domain::kFloat);
  const Channels given(op, x, 1);
  const Rows& rows = given.rows();
  const Indices channels = rows.RowOf(x.shape);
  const bool trains = !op.Get<bool>("is_test");
  const auto stored = [&](size_t parameter) {
    return op.Compute(channels, [&](const Indices& c) { return given(parameter, c); });
  };
  const Value mean = trains ? rows.Mean(Widened(x)) : stored(2);
  const auto deviation = [&](const Indices& i) { return Widen(x(i)) - mean(rows.RowOf(i)); };
  const Value variance =
      trains ? rows.Mean([&](const Indices& i) { return deviation(i) * deviation(i); }) : stored(3);
  const Value factor = op.Compute(
      channels, [&](const Indices& c) { return given(0, c) * InverseDeviation(op, variance(c)); });
  const Value y = op.Compute(x.shape, [&](const Indices& i) {
    return Cast(deviation(i) * factor(rows.RowOf(i)) + given(1, rows.RowOf(i)), x.dtype);
  });
  if (!trains) return {y};
  const double momentum = op.Get<double>("momentum");
  const auto running = [&](size_t parameter, const Value& batch) {
    return op.Compute(channels, [&](const Indices& c) {
      return Cast(momentum * given(parameter, c) + (1 - momentum) * batch(c), given.dtype());
    });
  };
  return {y, Converted(op, mean, given.dtype()), Converted(op, variance, given.dtype()),
          running(2, mean), running(3, variance)};
}

// Operands: dy and x, then scale, mean and variance.
Values BatchNormGradient(const OpContext& op) {
  const Values both = op.OperandsAlike(Domain::kFloat, 0, 2);
  const Value& dy = both[0];
  const Value& x = both[1];
  RequireSameShape(op, dy, x);
  const Channels given(op, x, 2);
  const Rows& rows = given.rows();
  const Value factor = op.Compute(
      rows.RowOf(x.shape), [&](const Indices& c) { return InverseDeviation(op, given(2, c)); });
  const auto normed = [&](const Indices& i) {
    return (Widen(x(i)) - given(1, rows.RowOf(i))) * factor(rows.RowOf(i));
  };
  const Value dbias = rows.Reduce(Op::kAdd, Widened(dy));
  const Value dscale =
      rows.Reduce(Op::kAdd, [&](const Indices& i) { return Widen(dy(i)) * normed(i); });
  const Expr share = 1 / Cast(Expr(op.context(), rows.Length()), dbias.dtype);
  const Value dx = op.Compute(x.shape, [&](const Indices& i) {
    const Indices c = rows.RowOf(i);
    return Cast((Widen(dy(i)) - dbias(c) * share - normed(i) * (dscale(c) * share)) *
                    (given(0, c) * factor(c)),
                x.dtype);
  });
  return {dx, Converted(op, dscale, given.dtype()), Converted(op, dbias, given.dtype())};
}

}  // namespace

Value ClipByNorm(const OpContext& op, const Value& x) {
  op.RequireDomain(x.dtype, Domain::kFloat);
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
  return op.Compute(x.shape,
                    [&](const Indices& i) { return Cast(Widen(x(i)) * factor({}), x.dtype); });
}

void AddNormalisationOperators(Registry& registry) {
  registry["softmax"] = Softmax;
  registry["log_softmax"] = LogSoftmax;
  registry["layer_norm"] = Normalisation(true);
  registry["rms_norm"] = Normalisation(false);
  registry["clip_by_norm"] = [](const OpContext& op) {
    return Values{ClipByNorm(op, op.Operand(0))};
  };
  registry["batchnorm"] = BatchNorm;
  registry["batch_norm_grad"] = BatchNormGradient;
}

}  // namespace tenfuse::hlir
