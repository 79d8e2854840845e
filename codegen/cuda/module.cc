#include "codegen/cuda/module.h"

#include <map>
#include <mutex>

#include "codegen/cuda/kernel.h"
#include "codegen/cuda/prelude.h"
#include "codegen/cuda/routines.h"
#include "codegen/cuda/spelling.h"
#include "runtime/thread_pool.h"
#include "support/text.h"

namespace tenfuse::codegen {
namespace {

struct Sources {
  std::vector<std::string> kernels;
  std::vector<std::string> names;
  std::vector<size_t> kernel_of;  // For each function.
};

Sources EmitDistinct(std::span<const Function> functions) {
  constexpr std::string_view kUnnamed = "@";
  Sources sources;
  std::unordered_map<std::string, size_t> numbers;
  for (const Function& function : functions) {
    std::string text = EmitKernel(function, kUnnamed);
    const auto [entry, is_new] = numbers.try_emplace(text, numbers.size());
    sources.kernel_of.push_back(entry->second);
    if (!is_new) continue;
    text.replace(text.find(kUnnamed), kUnnamed.size(), function.name);
    sources.names.push_back(function.name);
    sources.kernels.push_back(fmt::format("\n{}\n{}", Comment(function.label), text));
  }
  return sources;
}

// Hand-written kernels are compiled once in a process.
std::shared_ptr<const std::string> SharedCubin(const std::string& source,
                                               const CudaTarget& target) {
  static std::mutex mutex;
  static std::map<std::pair<int, std::string>, std::shared_ptr<const std::string>> cubins;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<const std::string>& cubin = cubins[{target.architecture, source}];
  if (!cubin) cubin = std::make_shared<std::string>(CompileCuda(source, target).image);
  return cubin;
}

// Every executable carries the strided copy, since a call never compiles.
runtime::CudaCode NewCode(const CudaTarget& target) {
  return {.architecture = target.architecture,
          .strided_copy = SharedCubin(std::string(StridedCopySource()), target)};
}

}  // namespace

std::string PrintCuda(std::span<const Function> functions) {
  return std::string(CudaPrelude()) + Join(EmitDistinct(functions).kernels, "");
}

CompiledKernels CompileKernels(std::span<const Function> functions, const CudaTarget& target,
                               int threads, const Progress& progress) {
  const Sources sources = EmitDistinct(functions);
  const size_t count = std::min<size_t>(sources.kernels.size(), threads);
  std::vector<std::string> units(count, std::string(CudaPrelude()));
  for (size_t i = 0; i < sources.kernels.size(); ++i) units[i % count] += sources.kernels[i];
  std::vector<Cubin> cubins(count);
  runtime::ForEachInParallel(
      count, threads, [&](size_t i) { cubins[i] = CompileCuda(units[i], target); }, progress);

  CompiledKernels compiled{NewCode(target)};
  compiled.code.has_checks = std::ranges::any_of(functions, HasChecks);
  for (const size_t kernel : sources.kernel_of) {
    compiled.code.kernels.push_back({kernel % count, sources.names[kernel]});
    compiled.resources.push_back(cubins[kernel % count].Resources(sources.names[kernel]));
  }
  for (Cubin& cubin : cubins)
    compiled.code.cubins.push_back(std::make_shared<std::string>(std::move(cubin.image)));
  return compiled;
}

runtime::CudaCode CompileRoutines(const std::set<std::pair<Routine, DType>>& routines,
                                  const CudaTarget& target) {
  runtime::CudaCode code = NewCode(target);
  for (const auto& [routine, dtype] : routines) {
    const RoutineSource source = SourceOf(routine, dtype);
    for (const std::string& name : source.kernels)
      code.kernels.push_back({code.cubins.size(), name});
    code.cubins.push_back(SharedCubin(std::string(CudaPrelude()) + source.text, target));
  }
  return code;
}

}  // namespace tenfuse::codegen
