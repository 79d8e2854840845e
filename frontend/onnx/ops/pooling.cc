// A pool over several axes is one over each in turn, which serves any rank, dtype and dilation.
#include "frontend/onnx/ops/windows.h"

namespace tenfuse::onnx {
namespace {

using X = const Variable&;
using Over = Variable (NetBuilder::*)(const Operand&, const NetBuilder::Term&);

Windows WindowsOf(Node& n) {
  const auto kernel = n.Get<Integers>("kernel_shape");
  Windows windows(n, {kernel.begin(), kernel.end()});
  windows.FitTo(n[0]);
  return windows;
}

class Pool {
 public:
  explicit Pool(Node& n) : b_(n.b), windows_(WindowsOf(n)), shape_(n[0].shape()) {
    const bool rounds_up = n.Flag("ceil_mode") && windows_.auto_pad == "NOTSET";
    for (size_t k = 0; k < windows_.kernel.size(); ++k) {
      const Size reach = shape_[k + 2] + windows_.before[k];
      const Size room = reach + windows_.after[k] - windows_.Span(k);
      const Size& stride = windows_.strides[k];
      // Rounding up adds no window that would start in the padding.
      shape_[k + 2] =
          rounds_up ? Min(CeilDiv(room, stride) + 1, CeilDiv(reach, stride)) : room / stride + 1;
      overhangs_ |= shape_[k + 2] != room / stride + 1;
    }
  }

  // The builder's own pool, where it has these windows.
  std::optional<Variable> Plain(X x, const std::string& type, bool exclusive) {
    if (!IsFloat(x.dtype()) || windows_.dilations != Shape{1, 1} || overhangs_) return {};
    return b_.Pool2d(x, type, windows_.kernel, windows_.strides,
                     Joined(windows_.before, windows_.after), false, exclusive);
  }

  Variable Sum(Variable x) {
    for (size_t k = 0; k < windows_.kernel.size(); ++k) x = Reduce(k, x, &NetBuilder::SumOver, 0);
    return x;
  }

  // How many cells each window has. Those past the padding never count.
  Variable Count(X x, bool with_padding) {
    if (with_padding && overhangs_ && windows_.dilations != Shape(windows_.kernel.size(), 1))
      Fail(
          "ceil_mode with dilations and count_include_pad is not supported: runtimes differ on its "
          "divisor");
    Variable count = b_.FillConstant({}, 1);
    for (size_t k = 0; k < windows_.kernel.size(); ++k) {
      const Size low = with_padding ? -windows_.before[k] : 0;
      const Size high = x.shape()[k + 2] + (with_padding ? windows_.after[k] : 0);
      const Variable cells =
          Cell(k, Along(Iota(b_, shape_[k + 2]), 0, 2), Iota(b_, windows_.kernel[k]));
      const Variable inside = b_.ReduceSum(As((cells >= low) & (cells < high), Int(64)), {1});
      count = count * Along(inside, static_cast<int64_t>(k + 2), Rank(x));
    }
    return As(count, x.dtype());
  }

  // The maxima, and the least of the labels of the cells that hold each.
  Variables Max(Variable x, Variable labels) {
    const Variable lowest = Extreme(b_, x.dtype(), true);
    const Variable none = Extreme(b_, Int(64), false);
    for (size_t k = 0; k < windows_.kernel.size(); ++k) {
      const Variable best = Reduce(k, x, &NetBuilder::MaxOver, lowest);
      labels =
          Reduce(k, x, &NetBuilder::MinOver, none, [&](const Variables& cell, const Variables& i) {
            const Variable wins = b_.Equal(At(x, cell), At(best, i)) | b_.IsNan(At(x, cell));
            return b_.Select(wins, At(labels, cell), none);
          });
      x = best;
    }
    return {x, labels};
  }

 private:
  Variable Cell(size_t k, X window, X tap) const {
    return window * windows_.strides[k] + tap * windows_.dilations[k] - windows_.before[k];
  }

  // Along spatial axis k, over x's real cells, or over a term of each such cell and its window.
  Variable Reduce(size_t k, X x, Over over, const Operand& padding,
                  const std::function<Variable(const Variables&, const Variables&)>& term = {}) {
    const auto axis = static_cast<int64_t>(k + 2);
    return b_.Compute(With(x.shape(), axis, shape_[axis]), [&](const Variables& i) {
      return (b_.*over)(windows_.kernel[k], [&](X tap) {
        const Variables cell = With(i, axis, Cell(k, i[axis], tap));
        const Variable is_real = (cell[axis] >= 0) & (cell[axis] < Dim(x, axis));
        return b_.Select(is_real, term ? term(cell, i) : At(x, cell), padding);
      });
    });
  }

  NetBuilder b_;
  Windows windows_;
  Shape shape_;
  bool overhangs_ = false;  // A last window may reach past the padding.
};

Results MaxPool(Node& n) {
  const Variable x = n[0];
  Pool pool(n);
  const Shape planes = Part(x.shape(), 0, 2);
  Shape plane = Part(x.shape(), 2);
  const Size count = Product(x.shape());
  Variables results = pool.Max(x, Reshaped(Iota(n.b, count), x.shape()));
  results[0] = pool.Plain(x, "max", true).value_or(results[0]);
  if (n.Flag("storage_order")) {
    std::ranges::reverse(plane);
    Integers order = Range(0, Rank(x));
    std::reverse(order.begin() + 2, order.end());
    const Variable by_columns =
        n.b.Transpose(Reshaped(Iota(n.b, count), Joined(planes, plane)), order);
    results[1] = n.b.Gather(n.b.Flatten(by_columns), results[1]);
  }
  return results;
}

Results AveragePool(Node& n) {
  Pool pool(n);
  const bool with_padding = n.Flag("count_include_pad");
  if (const std::optional<Variable> plain = pool.Plain(n[0], "avg", !with_padding)) return *plain;
  return pool.Sum(n[0]) / n.b.Max(pool.Count(n[0], with_padding), 1);
}

Variable LpNorm(Node& n, const std::function<Variable(X)>& sum) {
  const int64_t p = n.Positive("p", 2);
  return n.b.Pow(sum(n.b.Pow(n.b.Abs(n[0]), p)), 1 / static_cast<double>(p));
}

Variable Globally(Variable (NetBuilder::*method)(X, const Integers&, bool), X x) {
  return Rank(x) <= 2 ? x : (x.builder().*method)(x, Range(2, Rank(x)), true);
}

Results MaxUnpool(Node& n) {
  const Windows windows = WindowsOf(n);
  Shape shape = n[0].shape();
  for (size_t k = 0; k < windows.kernel.size(); ++k)
    shape[k + 2] = (shape[k + 2] - 1) * windows.strides[k] + windows.Span(k) - windows.before[k] -
                   windows.after[k];
  if (n.Has(2)) shape = n.Sizes(2);
  const Variable zeros = n.b.FillConstant({Product(shape)}, 0, "", n[0].dtype());
  return Reshaped(n.b.ScatterAssign(zeros, n.b.Flatten(n[0]), n.b.Flatten(n[1])), shape);
}

}  // namespace

void AddPooling(Table& table) {
  using B = NetBuilder;
  Add(table, Folding::kNever,
      {
          {"AveragePool", Widened(AveragePool)},
          {"GlobalAveragePool", [](Node& n) { return Globally(&B::ReduceMean, n[0]); }},
          {"GlobalLpPool", Widened([](Node& n) {
             return LpNorm(n, [](X x) { return Globally(&B::ReduceSum, x); });
           })},
          {"GlobalMaxPool", [](Node& n) { return Globally(&B::ReduceMax, n[0]); }},
          {"LpPool",
           Widened([](Node& n) { return LpNorm(n, [&](X x) { return Pool(n).Sum(x); }); })},
          {"MaxPool", MaxPool},
          {"MaxUnpool", MaxUnpool},
      });
}

}  // namespace tenfuse::onnx
