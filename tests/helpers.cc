#include "helpers.h"

#include <sys/mman.h>

#include <cmath>
#include <random>

#include "codegen/x86/jit.h"
#include "frontend/pipeline.h"
#include "hlir/interpreter.h"
#include "hlir/program.h"

namespace tenfuse::testing {
namespace {

constexpr int64_t kPage = 4096;

[[maybe_unused]] const int cache_is_off = setenv("TENFUSE_CACHE", "off", 1);

#ifdef CUDA_EMULATOR
const bool has_emulator = setenv("TENFUSE_CUDA_DRIVER", CUDA_EMULATOR, 1) == 0 &&
                          setenv("TENFUSE_NVRTC", CUDA_EMULATOR, 1) == 0 &&
                          setenv("TENFUSE_CUBLASLT", CUDA_EMULATOR, 1) == 0;
#else
const bool has_emulator = false;
#endif

// Sanitizers do not see generated code, but the processor sees an unmapped page.
class GuardedTensors {
 public:
  GuardedTensors(const std::vector<Tensor>& models, bool at_end) {
    for (const Tensor& model : models) {
      const int64_t inside = (model.bytes() + kPage - 1) / kPage * kPage;
      auto* pages = static_cast<char*>(
          mmap(nullptr, inside + 2 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
      mappings_.emplace_back(pages, [=](char* each) { munmap(each, inside + 2 * kPage); });
      mprotect(pages + kPage, inside, PROT_READ | PROT_WRITE);
      void* data = pages + kPage + (at_end ? inside - model.bytes() : 0);
      tensors_.push_back(Tensor::View(model.dtype(), data, model.shape()));
    }
  }
  const std::vector<Tensor>& tensors() const { return tensors_; }

 private:
  std::vector<std::shared_ptr<char>> mappings_;
  std::vector<Tensor> tensors_;
};

// Without AVX-512 its schedules still run, on vectors that LLVM splits for this processor.
std::vector<codegen::CpuTarget> RunnableTargets() {
  std::vector<codegen::CpuTarget> targets;
  for (const char* name : {"avx512", "avx2", "sse4.2"}) {
    const codegen::CpuTarget named = codegen::CpuWith(name);
    targets.push_back(HostCanRun(named) ? named : codegen::HostCpu());
    targets.back().vector_bytes = named.vector_bytes;
  }
  return targets;
}

long double At(const Tensor& tensor, int64_t i) {
  return ir::ToReal(tensor.dtype(), ir::ReadScalar(tensor.dtype(), tensor.data(), i));
}

long double Tolerance(DType dtype) {
  if (!IsFloat(dtype)) return 0;
  return IsHalf(dtype) ? 8e-3 : dtype == Float(32) ? 2e-5 : 1e-12;
}

}  // namespace

Tensor RandomTensor(DType dtype, const Tensor::Dims& shape, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  Tensor tensor = Tensor::Empty(dtype, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double value = IsFloat(dtype) ? normal(random) : static_cast<double>(random() % 4);
    ir::WriteScalar(dtype, tensor.data(), i, ir::FromReal(dtype, value));
  }
  return tensor;
}

std::vector<Tensor> RandomInputs(const Program& program, const SymbolValues& symbols) {
  const hlir::Graph graph = hlir::Decompose(program.data());
  hlir::Interpreter sizes;
  for (const auto& [name, value] : symbols) sizes.Bind(graph.context->Symbol(name), value);
  std::vector<Tensor> inputs;
  for (const ir::Buffer* input : graph.inputs) {
    Tensor::Dims shape;
    for (const ir::Index size : input->shape) shape.push_back(sizes.Size(size));
    inputs.push_back(RandomTensor(input->dtype, shape, inputs.size()));
  }
  return inputs;
}

::testing::AssertionResult AllClose(const std::vector<Tensor>& actual,
                                    const std::vector<Tensor>& expected) {
  if (actual.size() != expected.size()) return ::testing::AssertionFailure() << "counts differ";
  for (size_t k = 0; k < actual.size(); ++k) {
    const Tensor& wanted = expected[k];
    if (actual[k].dtype() != wanted.dtype() || actual[k].shape() != wanted.shape()) {
      return ::testing::AssertionFailure() << "output " << k << " has another dtype or shape";
    }
    long double squares = 0;
    for (int64_t i = 0; i < wanted.size(); ++i) {
      if (std::isfinite(At(wanted, i))) squares += At(wanted, i) * At(wanted, i);
    }
    const long double rms = std::sqrt(squares / static_cast<long double>(wanted.size()));
    for (int64_t i = 0; i < wanted.size(); ++i) {
      const long double a = At(actual[k], i);
      const long double b = At(wanted, i);
      const bool close =
          std::isfinite(b) && std::abs(a - b) <= Tolerance(wanted.dtype()) * (std::abs(b) + rms);
      if (a == b || close || (std::isnan(a) && std::isnan(b))) continue;
      return ::testing::AssertionFailure()
             << "output " << k << "[" << i << "] is " << a << ", not " << b;
    }
  }
  return ::testing::AssertionSuccess();
}

void ExpectMatchesInterpreter(const Program& program, int kernel_count,
                              const std::vector<SymbolValues>& sizes) {
  // Real AVX-512 code must at least compile on every machine.
  const codegen::CpuTarget avx512 = codegen::CpuWith("avx512");
  for (const auto& phase : Lower(program.data(), {avx512}).phases) {
    const auto* lowered = std::get_if<Lowered>(&phase);
    if (lowered && !lowered->functions.empty()) {
      EXPECT_FALSE(CompileObjects(lowered->functions, avx512, 1, [](double) {}).objects.empty());
    }
  }

  for (const codegen::CpuTarget& target : RunnableTargets()) {
    const Settings settings{target, true, 2};
    const Executable executable = Link(program, settings, Generate(program.data(), settings));
    EXPECT_EQ(executable.KernelCount(), kernel_count) << executable.Explain();
    for (const SymbolValues& symbols : sizes) {
      SCOPED_TRACE(::testing::PrintToString(std::pair(target.vector_bytes, symbols)));
      const std::vector<Tensor> inputs = RandomInputs(program, symbols);
      const std::vector<Tensor> expected = Interpret(program, inputs);
      for (const bool at_end : {true, false}) {
        const GuardedTensors in(inputs, at_end);
        const GuardedTensors out(expected, at_end);
        for (size_t i = 0; i < inputs.size(); ++i) in.tensors()[i].CopyFrom(inputs[i]);
        executable.Run(in.tensors(), out.tensors());
        EXPECT_TRUE(AllClose(out.tensors(), expected));
      }
    }
  }

  if (!has_emulator) return;
  const Executable on_gpu = Compile(program, DefaultNVGPUTarget());
  EXPECT_EQ(on_gpu.KernelCount(), kernel_count) << on_gpu.Explain();
  for (const SymbolValues& symbols : sizes) {
    const std::vector<Tensor> inputs = RandomInputs(program, symbols);
    EXPECT_TRUE(AllClose(on_gpu.Run(inputs), Interpret(program, inputs)))
        << "on CUDA at " << ::testing::PrintToString(symbols);
  }
}

}  // namespace tenfuse::testing
