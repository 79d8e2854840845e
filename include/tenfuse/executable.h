#pragma once

#include <tenfuse/cuda.h>
#include <tenfuse/profile.h>
#include <tenfuse/program.h>

namespace tenfuse {

// "cpu" (this processor), "cpu:avx512", "cpu:avx2" or "cpu:sse4.2";
// "cuda" (the current GPU), or one such as "cuda:sm_90", which compiles with no GPU present.
class Target {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Target(std::string name) : name_(std::move(name)) {}
  Target(const char* name) : name_(name) {}
  // NOLINTEND(google-explicit-constructor)
  const std::string& name() const { return name_; }

 private:
  std::string name_;
};

inline Target DefaultHostTarget() { return "cpu"; }
inline Target DefaultNVGPUTarget() { return "cuda"; }

struct CompileOptions {
  Target target = DefaultHostTarget();
  // 0 means the processors that the process may use, by its affinity and cgroup quota.
  // For a GPU, these only compile.
  int threads = 0;
  // If false, each map and reduction is a kernel of its own: a baseline to measure against.
  bool fuse = true;
  // Is told on the calling thread what share of the work is done. It may throw, to give up.
  std::function<void(double)> progress = {};
  // Seconds to spend on timing other schedules for each kernel, on a CPU. The cache keeps the
  // winners.
  double tune = 0;
  // The inputs to time them on. With none, it makes some up.
  std::vector<Tensor> examples = {};
};

struct TensorType {
  DType dtype;
  Tensor::Dims shape;
};

struct Compiled;

// A compiled program, for every size of its symbols. Any number of threads may run it at once.
class Executable {
 public:
  explicit Executable(std::shared_ptr<const Compiled> compiled) : compiled_(std::move(compiled)) {}

  // Inputs come in the order of their creation. A call never compiles.
  // Results are on the first input's device, or on the host if there is none.
  std::vector<Tensor> Run(const std::vector<Tensor>& inputs) const;
  // Writes into the caller's tensors, which may be strided, or share memory with inputs.
  void Run(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) const;
  std::vector<Tensor> RunByName(const std::map<std::string, Tensor>& inputs) const;

  // As Run, in the order of a CUDA stream other than the default one. If all tensors are on the
  // device and the program checks no index or divisor, a call returns before its kernels have run.
  std::vector<Tensor> RunOn(Stream stream, const std::vector<Tensor>& inputs) const;
  void RunOn(Stream stream, const std::vector<Tensor>& inputs,
             const std::vector<Tensor>& outputs) const;

  // What a run on these inputs would return, for a caller that allocates the outputs. It is
  // empty for a program that has ordering, scatters, arrays, control flow or other such steps.
  std::vector<TensorType> OutputTypes(const std::vector<Tensor>& inputs) const;

  const Program& program() const;
  // As they were given, less `progress` and `examples`.
  const CompileOptions& options() const;
  int threads() const;
  int KernelCount() const;
  // The memory that a run on these inputs takes beyond its inputs and outputs. Where that may
  // depend on data, it runs the program to find out.
  int64_t TemporaryBytes(const std::vector<Tensor>& inputs) const;
  // Each kernel's operators, schedule and traffic, and why its neighbours are not part of it.
  // With `verbose`, also its stages and loop nests.
  std::string Explain(bool verbose = false) const;
  // The graph with a box around each kernel, in Graphviz's language.
  std::string Dot() const;
  // The generated LLVM IR or CUDA source.
  std::string Source() const;
  // Runs it several times, and reports the median run.
  tenfuse::Profile Profile(const std::vector<Tensor>& inputs) const;

  // Writes the compiled code and the weights, for <tenfuse/runtime.h> to run.
  void Export(const std::filesystem::path& path) const;

 private:
  std::shared_ptr<const Compiled> compiled_;
};

Executable Compile(const Program& program, const CompileOptions& options = {});
inline Executable Compile(const Program& program, const Target& target) {
  return Compile(program, CompileOptions{.target = target});
}

}  // namespace tenfuse
