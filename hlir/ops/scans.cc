#include "hlir/ops/shapes.h"

namespace tenfuse::hlir {
namespace {

// With no axis, the tensor is flattened.
std::pair<Value, size_t> Scanning(const OpContext& op, Domain domain) {
  const Value x = op.Operand(0, domain);
  return op.Has("axis") ? std::pair(x, op.AxisOf(x))
                        : std::pair(Reshaped(op, x, {ir::Product(x.shape)}), size_t{0});
}

Strategy Cumulative(Domain domain, Op combine) {
  return [=](const OpContext& op) -> Values {
    const auto [x, axis] = Scanning(op, domain);
    const Scan scan{axis, op.Get<bool>("reverse")};
    // A product of a few float32 neighbours may overflow where the running one does not.
    const DType dtype =
        IsFloat(x.dtype) && combine == Op::kMul ? DType::kFloat64 : ir::ComputeType(x.dtype);
    const Value running = op.Scanned(combine, x.shape, scan, [&, x = x](const Indices& i) {
      if (!op.Get<bool>("exclusive")) return Cast(x(i), dtype);
      const Expr start = FromBits(op.context(), dtype, IdentityOf(combine, dtype));
      if (i.empty()) return start;
      const Index previous = i[scan.axis] + (scan.reverse ? 1 : -1);
      const Expr exists = IsWithin(op, previous, x.shape[scan.axis]);
      return Select(exists, Cast(Guarded(x(With(i, scan.axis, previous)), exists), dtype), start);
    });
    return {Converted(op, running, x.dtype)};
  };
}

// The index is the running maximum of the places that held the extreme of their time.
Strategy RunningExtreme(Op combine) {
  return [=](const OpContext& op) -> Values {
    const auto scanning = Scanning(op, Domain::kNumber);
    const Value& x = scanning.first;
    const Scan scan{scanning.second, false};
    const DType dtype = op.Get<DType>("dtype");
    op.Require(dtype == DType::kInt32 || dtype == DType::kInt64,
               "dtype must be int32 or int64, got {}", dtype);
    const Index length = AroundAxis(x.shape, scan.axis)[1];
    if (dtype == DType::kInt32)
      op.RequireAtMost(length, int64_t{1} << 31, "int32 cannot index {} elements", length);
    const Value values = Converted(
        op, op.Scanned(combine, x.shape, scan, [&](const Indices& i) { return Widen(x(i)); }),
        x.dtype);
    const DType counter = dtype == DType::kInt32 ? dtype : CounterFor(length);
    const Value places = op.Scanned(Op::kMax, x.shape, scan, [&](const Indices& i) {
      const Expr place = Cast(Expr(op.context(), i.empty() ? 0 : i[scan.axis]), counter);
      return Select(Equal(x(i), values(i)) | IsNan(x(i)), place, Like(place, 0));
    });
    return {values, Converted(op, places, dtype)};
  };
}

}  // namespace

void AddScanOperators(Registry& registry) {
  registry["cumsum"] = Cumulative(Domain::kNumber, Op::kAdd);
  registry["cumprod"] = Cumulative(Domain::kNumber, Op::kMul);
  registry["logcumsumexp"] = Cumulative(Domain::kFloat, Op::kLogAddExp);
  registry["cummax"] = RunningExtreme(Op::kMax);
  registry["cummin"] = RunningExtreme(Op::kMin);
}

}  // namespace tenfuse::hlir
