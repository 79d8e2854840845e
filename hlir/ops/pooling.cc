#include <array>
#include <cmath>

#include "hlir/ops/shapes.h"
#include "hlir/ops/windows.h"

namespace tenfuse::hlir {
namespace {

// The windows along one axis of the plane.
struct Windows {
  size_t axis = 0;
  Index size;   // Of the input.
  Index count;  // Of windows.
  Index taps;   // In the longest.
  Index stride = 1;
  Index before = 0;
  Index after = 0;
  bool adaptive = false;

  Index Start(Index i) const { return adaptive ? i * size / count : i * stride - before; }
  Index End(Index i) const { return adaptive ? CeilDiv((i + 1) * size, count) : Start(i) + taps; }
  Index Cells(Index i, bool only_real) const {
    return only_real ? Max(Min(End(i), size) - Max(Start(i), 0), 0)
                     : Max(Min(End(i), size + after) - Start(i), 0);
  }
  // The most windows that can hold one cell, and the r-th that may hold this one.
  Index MostOverlaps() const { return adaptive ? CeilDiv(count, size) + 1 : CeilDiv(taps, stride); }
  Index Overlap(Index cell, Index r) const {
    return adaptive ? cell * count / size + r : (cell + before) / stride - r;
  }
};

bool Flag(const OpContext& op, std::string_view attribute) {
  return op.Has(attribute) && op.Get<bool>(attribute);
}

Windows WindowsOf(const OpContext& op, const Value& x, size_t side) {
  const size_t axis = side + (IsChannelsLast(op, "data_format", x) ? 1 : 2);
  Windows windows{axis, x.shape[axis], 1, x.shape[axis]};
  if (Flag(op, "global_pooling")) return windows;
  const Index kernel = ForSide(op, "kernel_size", side, 2);
  if (Flag(op, "adaptive")) {
    windows.count = kernel;
    windows.adaptive = windows.size % kernel != 0;
    windows.taps = windows.adaptive ? Min(CeilDiv(windows.size, kernel) + 1, windows.size)
                                    : windows.size / kernel;
    windows.stride = Max(windows.taps, 1);
    return windows;
  }
  windows.taps = kernel;
  windows.stride = op.Has("stride") ? ForSide(op, "stride", side, 2) : kernel;
  const Padding padding = PaddingOf(op, "padding", side, 2, windows.size, windows.stride, kernel);
  windows.before = padding.before;
  windows.after = padding.after;
  windows.count =
      CountWindows(op, windows.size, padding, windows.stride, kernel, Flag(op, "ceil_mode"));
  return windows;
}

class Pooling {
 public:
  Pooling(const OpContext& op, const Value& x)
      : op_(op), x_(x), sides_{WindowsOf(op, x, 0), WindowsOf(op, x, 1)}, shape_(x.shape) {
    for (const Windows& side : sides_) shape_[side.axis] = side.count;
  }

  const Indices& shape() const { return shape_; }

  // Over the real cells of each window. The term gets the cell, the window and the tap's number.
  Value Reduce(Op combine, const std::function<Expr(Expr, const Indices&, Index)>& term) const {
    return op_.Reduce(combine, shape_, {sides_[0].taps, sides_[1].taps}, [&](const Indices& i) {
      const Indices window(i.begin(), i.begin() + 4);
      Indices cell = window;
      Expr real = True(op_.context());
      for (size_t k = 0; k < 2; ++k) {
        const Windows& side = sides_[k];
        cell[side.axis] = side.Start(window[side.axis]) + i[4 + k];
        real = real & IsWithin(op_, cell[side.axis], side.size) &
               IsLess(op_.context(), cell[side.axis], side.End(window[side.axis]));
      }
      const Expr value = term(Widen(Guarded(x_(cell), real)), window, i[4] * sides_[1].taps + i[5]);
      return Select(real, value,
                    FromBits(op_.context(), value.dtype(), IdentityOf(combine, value.dtype())));
    });
  }

  Value Max() const {
    return Converted(op_, Reduce(Op::kMax, [](Expr cell, const Indices&, Index) { return cell; }),
                     x_.dtype);
  }

  Expr Averaged(Expr total, const Indices& window) const {
    Expr cells = Like(total, 1);
    for (const Windows& side : sides_) {
      cells = cells * Cast(Expr(op_.context(),
                                ir::Max(side.Cells(window[side.axis], Flag(op_, "exclusive")), 1)),
                           total.dtype());
    }
    return total / cells;
  }

  // For each cell, the sum over the windows that hold it. The term gets the window and the tap.
  Value Spread(const std::function<Expr(const Indices&, Index)>& term) const {
    return op_.Reduce(Op::kAdd, x_.shape, {sides_[0].MostOverlaps(), sides_[1].MostOverlaps()},
                      [&](const Indices& i) {
                        Indices window(i.begin(), i.begin() + 4);
                        Expr holds = True(op_.context());
                        Index tap = 0;
                        for (size_t k = 0; k < 2; ++k) {
                          const Windows& side = sides_[k];
                          const Index cell = i[side.axis];
                          const Index at = window[side.axis] = side.Overlap(cell, i[4 + k]);
                          holds =
                              holds & IsWithin(op_, at, side.count) &
                              IsWithin(op_, cell - side.Start(at), side.End(at) - side.Start(at));
                          tap = tap * side.taps + cell - side.Start(at);
                        }
                        const Expr value = Guarded(term(window, tap), holds);
                        return Select(holds, value, Like(value, 0));
                      });
  }

  DType TapCounter() const { return CounterFor(sides_[0].taps * sides_[1].taps); }

 private:
  const OpContext& op_;
  const Value& x_;
  std::array<Windows, 2> sides_;
  Indices shape_;
};

bool TakesMax(const OpContext& op) { return op.Choice("pooling_type", {"max", "avg"}) == 0; }

Values Pool(const OpContext& op) {
  const Value x = op.Operand(0, Domain::kFloat);
  const Pooling pooling(op, x);
  if (TakesMax(op)) return {pooling.Max()};
  const Value totals =
      pooling.Reduce(Op::kAdd, [](Expr cell, const Indices&, Index) { return cell; });
  return {op.Compute(pooling.shape(), [&](const Indices& i) {
    return Cast(pooling.Averaged(totals(i), i), x.dtype);
  })};
}

Values PoolGradient(const OpContext& op) {
  const Values operands = op.OperandsAlike(Domain::kFloat);
  const Value& y = operands[1];
  const Value& dy = operands[2];
  const Pooling pooling(op, operands[0]);
  for (const Value* each : {&y, &dy}) RequireSameShape(op, {.shape = pooling.shape()}, *each);
  if (!TakesMax(op)) {
    const Value shares = op.Compute(
        pooling.shape(), [&](const Indices& i) { return pooling.Averaged(Widen(dy(i)), i); });
    return {Converted(op,
                      pooling.Spread([&](const Indices& window, Index) { return shares(window); }),
                      dy.dtype)};
  }
  const auto number = [&](Index tap) {
    return Cast(Expr(op.context(), tap), pooling.TapCounter());
  };
  const Value first = pooling.Reduce(Op::kMin, [&](Expr cell, const Indices& window, Index tap) {
    return Select(Equal(cell, Widen(y(window))) | IsNan(cell), number(tap),
                  Like(number(0), HUGE_VAL));
  });
  const Value dx = pooling.Spread([&](const Indices& window, Index tap) {
    return Select(Equal(first(window), number(tap)), Widen(dy(window)), Like(Widen(dy(window)), 0));
  });
  return {Converted(op, dx, dy.dtype)};
}

Values LpPool(const OpContext& op) {
  const Value x = op.Operand(0, Domain::kFloat);
  const double p = op.Get<double>("norm_type");
  op.Require(p != 0 && p > -HUGE_VAL, "norm_type must be nonzero, and finite or inf, got {}", p);
  const Pooling pooling(op, x);
  if (std::isinf(p)) return {pooling.Max()};
  const auto raised = [](Expr e, double power) {
    if (power == 1 || power == 2) return power == 1 ? e : e * e;
    return power == 0.5 ? ir::Unary(Op::kSqrt, e) : ir::Binary(Op::kPow, e, Like(e, power));
  };
  const Value totals =
      pooling.Reduce(Op::kAdd, [&](Expr cell, const Indices&, Index) { return raised(cell, p); });
  return {op.Compute(pooling.shape(),
                     [&](const Indices& i) { return Cast(raised(totals(i), 1 / p), x.dtype); })};
}

}  // namespace

void AddPoolingOperators(Registry& registry) {
  registry["pool2d"] = Pool;
  registry["pool2d_grad"] = PoolGradient;
  registry["lp_pool2d"] = LpPool;
}

}  // namespace tenfuse::hlir
