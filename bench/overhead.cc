// What a call and a compilation cost through the C++ interface.
#include <benchmark/benchmark.h>
#include <tenfuse/tenfuse.h>

namespace {

using tenfuse::Tensor;
using tenfuse::Variable;

[[maybe_unused]] const int cache_is_off = setenv("TENFUSE_CACHE", "off", 1);

tenfuse::Program ScaleAndShift(bool symbolic) {
  tenfuse::NetBuilder b;
  const Variable x = b.CreateInput(tenfuse::Float(32), {symbolic ? -1 : 8});
  return b.Build({x * 2 + 1});
}

void Call(benchmark::State& state) {
  const tenfuse::Executable exe = tenfuse::Compile(ScaleAndShift(state.range(0) != 0));
  std::vector<float> data(16);
  const std::vector<Tensor> inputs = {Tensor::View(data.data(), {8})};
  const std::vector<Tensor> outputs = {Tensor::View(&data[8], {8})};
  const bool into = state.range(1) != 0;
  for ([[maybe_unused]] const auto iteration : state) {
    if (into) {
      exe.Run(inputs, outputs);
    } else {
      benchmark::DoNotOptimize(exe.Run(inputs));
    }
  }
}

void TimeCompile(benchmark::State& state, const tenfuse::Program& program) {
  for ([[maybe_unused]] const auto iteration : state) {
    state.counters["kernels"] = tenfuse::Compile(program).KernelCount();
  }
}

void CompileMap(benchmark::State& state) { TimeCompile(state, ScaleAndShift(true)); }

// Seven operators for each block.
void CompileBlocks(benchmark::State& state) {
  tenfuse::NetBuilder b;
  Variable x = b.CreateInput(tenfuse::Float(32), {"batch", 768});
  for (int64_t block = 0; block < state.range(0); ++block) {
    x = b.LayerNorm(x + b.Gelu(b.Softmax(x * 0.125 + block)) * 2);
  }
  TimeCompile(state, b.Build({x}));
}

// NOLINTBEGIN
BENCHMARK(Call)->ArgNames({"symbolic", "out"})->ArgsProduct({{0, 1}, {0, 1}});
BENCHMARK(CompileMap)->Unit(benchmark::kMillisecond)->UseRealTime();
BENCHMARK(CompileBlocks)
    ->Arg(1)
    ->Arg(14)
    ->Arg(143)
    ->Arg(1429)
    ->Unit(benchmark::kMillisecond)
    ->UseRealTime();
// NOLINTEND

}  // namespace
