#include <numbers>

#include "frontend/onnx/ops/helpers.h"

namespace tenfuse::onnx {
namespace {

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

// Frames are short, so their transform is a matrix product.
Results Stft(Node& n) {
  NetBuilder& b = n.b;
  // PyTorch leaves out the last axis, which has size 1 for a real signal.
  const Variable signal =
      Rank(n[0]) == 2 ? n[0] : Reshaped(WithSize(n.OfRank(0, 3), 2, 1), Part(n[0].shape(), 0, 2));
  const Size step = n.OneSize(1);
  const Size length = n.Has(3) ? n.OneSize(3) : Dim(n[2], 0);
  const Variable starts = Along(Iota(b, (Dim(signal, 1) - length) / step + 1), 0, 2) * step;
  Variable frames = b.Gather(signal, starts + Iota(b, length), 1);
  if (n.Has(2)) frames = frames * WithSize(n.OfRank(2, 1), 0, length);
  const Variable frequencies = Iota(b, n.Flag("onesided", true) ? length / 2 + 1 : length);
  const Variable phase = Along(Iota(b, length), 0, 2) * frequencies % length;
  const Variable angle = As(phase, Float(64)) * -kTurn / length;
  return b.Stack({b.Matmul(frames, As(b.Cos(angle), frames.dtype())),
                  b.Matmul(frames, As(b.Sin(angle), frames.dtype()))},
                 -1);
}

}  // namespace

void AddSignal(Table& table) {
  Add(table, Folding::kNever,
      {
          {"BlackmanWindow", [](Node& n) { return Window(n, 0.42, 0.5, 0.08); }},
          {"HammingWindow", HammingWindow},
          {"HannWindow", [](Node& n) { return Window(n, 0.5, 0.5); }},
          {"STFT", Widened(Stft)},
      });
}

}  // namespace tenfuse::onnx
