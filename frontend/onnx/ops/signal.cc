// Windows and Fourier transforms. A transform is a matrix product, so its time is quadratic.
#include <numbers>

#include "frontend/onnx/ops/helpers.h"

namespace tenfuse::onnx {
namespace {

using X = const Variable&;

constexpr double kTurn = 2 * std::numbers::pi;

// constant - first * cos(angle) + second * cos(2 * angle).
Variable Window(Node& n, double constant, double first, double second = 0) {
  const Size size = n.OneSize(0);
  const Variable angle =
      Iota(n.b, size, Float(64)) * kTurn / (size - (n.Flag("periodic", true) ? 0 : 1));
  return As(constant - n.b.Cos(angle) * first + n.b.Cos(angle * 2) * second,
            n.Type("output_datatype", Float(32)));
}

Results HammingWindow(Node& n) {
  if (n.opset() < 29) return Window(n, 25.0 / 46, 21.0 / 46);
  return Window(n, n.Real("alpha", 0.54), n.Real("beta", 0.46));
}

// Along the last axis but one. The last holds a real part, and maybe an imaginary one.
Variable Transformed(X x, const Size& length, const Size& count, bool is_inverse) {
  NetBuilder b = x.builder();
  const int64_t parts = ConstantDim(x, -1);
  if (parts != 1 && parts != 2) Fail("the last axis must have size 1 or 2, got {}", parts);
  const Size used = Min(Dim(x, -2), length);
  const Variable phase = Along(Iota(b, used), 0, 2) * Iota(b, count) % length;
  const Variable angle = As(phase, Float(64)) * (is_inverse ? kTurn : -kTurn) / length;
  const Variable cosine = As(b.Cos(angle), x.dtype());
  const Variable sine = As(b.Sin(angle), x.dtype());
  const auto times = [&](int64_t part, X matrix) {
    return b.Matmul(b.Gather(Sliced(x, -2, 0, used), part, -1), matrix);
  };
  const Variable y =
      parts == 1
          ? b.Stack({times(0, cosine), times(0, sine)}, -1)
          : b.Stack({times(0, cosine) - times(1, sine), times(0, sine) + times(1, cosine)}, -1);
  return is_inverse ? y / length : y;
}

Results Dft(Node& n) {
  const int64_t axis = Axis(n.opset() < 20 ? n.Int("axis", 1)
                            : n.Has(2)     ? n.OneConstant(2)
                                           : -2,
                            Rank(n[0]));
  if (axis == Rank(n[0]) - 1) Fail("the axis cannot be the last");
  const Variable x = MovedAxis(n[0], axis, -2);
  const bool is_inverse = n.Flag("inverse");
  const bool is_onesided = n.Flag("onesided");
  const Size length = n.Has(1)                    ? n.OneSize(1)
                      : is_inverse && is_onesided ? (Dim(x, -2) - 1) * 2
                                                  : Dim(x, -2);
  if (!is_inverse || !is_onesided)
    return MovedAxis(Transformed(x, length, is_onesided ? length / 2 + 1 : length, is_inverse), -2,
                     axis);
  // Each frequency but the lowest and the highest stands for its mirror image too.
  const Variable half = Sliced(x, -2, 0, length / 2 + 1);
  const Variable k = Along(Iota(n.b, Dim(half, -2)), 0, 2);
  const Variable whole = n.b.Select(n.b.Equal(k, 0) | n.b.Equal(k * 2, length), half, half * 2);
  return MovedAxis(Sliced(Transformed(whole, length, length, true), -1, 0, 1), -2, axis);
}

Results Stft(Node& n) {
  // PyTorch leaves out the axis of the parts.
  const Variable signal = Rank(n[0]) == 2 ? n.b.ExpandDims(n[0], {2}) : n.OfRank(0, 3);
  const Size step = n.OneSize(1);
  const Size length = n.Has(3) ? n.OneSize(3) : Dim(n[2], 0);
  const Variable starts = Along(Iota(n.b, (Dim(signal, 1) - length) / step + 1), 0, 2) * step;
  Variable frames = n.b.Gather(signal, starts + Iota(n.b, length), 1);
  if (n.Has(2)) frames = frames * Along(WithSize(n[2], 0, length), 0, 2);
  return Transformed(frames, length, n.Flag("onesided", true) ? length / 2 + 1 : length, false);
}

}  // namespace

void AddSignal(Table& table) {
  Add(table, Folding::kNever,
      {
          {"BlackmanWindow", [](Node& n) { return Window(n, 0.42, 0.5, 0.08); }},
          {"DFT", Widened(Dft)},
          {"HammingWindow", HammingWindow},
          {"HannWindow", [](Node& n) { return Window(n, 0.5, 0.5); }},
          {"STFT", Widened(Stft)},
      });
}

}  // namespace tenfuse::onnx
