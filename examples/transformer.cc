// The work between the matrix products of a BERT-sized encoder layer, compiled once for every
// batch size and length, and timed against the same graph with one kernel for each step.
#include <tenfuse/tenfuse.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>

namespace {

using tenfuse::Tensor;
using tenfuse::Variable;
using Tensors = std::vector<Tensor>;

constexpr int64_t kHeads = 12;
constexpr int64_t kHidden = 768;

Tensor Random(const Tensor::Dims& shape) {
  static std::minstd_rand random(std::random_device{}());
  std::uniform_real_distribution<float> uniform(-2, 2);
  Tensor tensor = Tensor::Empty(tenfuse::Float(32), shape);
  std::generate_n(tensor.data<float>(), tensor.size(), [&] { return uniform(random); });
  return tensor;
}

tenfuse::Program BuildLayer() {
  tenfuse::NetBuilder b("encoder_layer");
  const auto input = [&](const char* name, const tenfuse::Shape& shape) {
    return b.CreateInput(tenfuse::Float(32), shape, name);
  };
  const auto weight = [&](int64_t size) { return b.Constant(Random({size})); };
  const Variable scores = input("scores", {"batch", kHeads, "length", "length"});
  const Variable mask = input("mask", {"batch", 1, 1, "length"});
  const Variable heads = input("heads", {"batch", kHeads, "length", kHidden / kHeads});
  const Variable residual = input("residual", {"batch", "length", kHidden});
  const Variable expanded = input("expanded", {"batch", "length", 4 * kHidden});

  const Variable attention = b.Softmax(scores * 0.125 + mask, {-1});
  const Variable merged = b.Reshape(b.Transpose(heads, {0, 2, 1, 3}), residual.shape());
  const Variable normed =
      b.LayerNorm(merged + weight(kHidden) + residual, weight(kHidden), weight(kHidden));
  return b.Build({attention, normed, b.Gelu(expanded + weight(4 * kHidden))});
}

template <typename Function>
double Milliseconds(const Function& function) {
  const auto start = std::chrono::steady_clock::now();
  function();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

double MedianMilliseconds(const tenfuse::Executable& exe, const Tensors& inputs) {
  std::vector<double> times(21);
  for (double& time : times) time = Milliseconds([&] { exe.Run(inputs); });
  std::ranges::sort(times);
  return times[times.size() / 2];
}

// NaN if any difference is.
float LargestDifference(const Tensors& a, const Tensors& b) {
  float largest = 0;
  for (size_t k = 0; k < a.size(); ++k) {
    const float* x = a[k].data<float>();
    const float* y = b[k].data<float>();
    for (int64_t i = 0; i < a[k].size() && !std::isnan(largest); ++i)
      largest = std::max(std::abs(x[i] - y[i]), largest);
  }
  return largest;
}

}  // namespace

int main() try {
  const tenfuse::Program program = BuildLayer();
  const tenfuse::Executable unfused = tenfuse::Compile(program, {.fuse = false});
  tenfuse::Executable fused = unfused;
  const double compile_time = Milliseconds([&] { fused = tenfuse::Compile(program); });
  std::printf("%s\nCompiled once, in %.0f ms: %d kernels, against %d unfused. Threads: %d.\n\n",
              fused.Explain().c_str(), compile_time, fused.KernelCount(), unfused.KernelCount(),
              fused.threads());

  std::printf("batch  length  fused ms  unfused ms  speed-up  difference\n");
  for (const auto& [batch, length] :
       {std::pair<int64_t, int64_t>{1, 7}, {1, 128}, {8, 50}, {32, 128}}) {
    const Tensors inputs = {Random({batch, kHeads, length, length}), Random({batch, 1, 1, length}),
                            Random({batch, kHeads, length, kHidden / kHeads}),
                            Random({batch, length, kHidden}), Random({batch, length, 4 * kHidden})};
    const float difference = LargestDifference(fused.Run(inputs), unfused.Run(inputs));
    const double ours = MedianMilliseconds(fused, inputs);
    const double baseline = MedianMilliseconds(unfused, inputs);
    std::printf("%5ld  %6ld  %8.3f  %10.3f  %7.1fx  %10.1e\n", batch, length, ours, baseline,
                baseline / ours, difference);
    if (!(difference < 1e-4)) return 1;
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
