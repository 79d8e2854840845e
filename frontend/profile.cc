#include <tenfuse/profile.h>

#include "frontend/pipeline.h"
#include "hlir/interpreter.h"
#include "runtime/storage/files.h"
#include "runtime/timeline.h"
#include "support/text.h"

namespace tenfuse {
namespace {

using ir::Op;
using runtime::Timeline;

struct TimedRun {
  double seconds;
  std::vector<Timeline::Span> spans;
};

TimedRun MedianRun(const Executable& executable, const std::vector<Tensor>& inputs) {
  constexpr size_t kMostRuns = 101;
  constexpr double kEnoughSeconds = 0.3;
  executable.Run(inputs);
  std::vector<TimedRun> runs;
  for (double total = 0; runs.size() < kMostRuns && total < kEnoughSeconds;) {
    Timeline timeline;
    executable.Run(inputs);
    runs.push_back({timeline.Now(), std::move(timeline.spans)});
    total += runs.back().seconds;
  }
  std::ranges::sort(runs, {}, &TimedRun::seconds);
  return runs[(runs.size() - 1) / 2];
}

int FlopsOf(const hlir::Definition& definition) {
  int flops = !definition.IsMap() && IsFloat(definition.buffer->dtype) ? 1 : 0;
  for (const ir::Expr node : PostOrder(definition.body)) {
    if (node.op() >= Op::kFma && IsFloat(node.dtype())) flops += node.Is(Op::kFma) ? 2 : 1;
  }
  return flops;
}

void AddWork(const hlir::Kernel& kernel, const hlir::Interpreter& sizes, Profile::Kernel& totals) {
  const auto points = [&](const ir::Indices& extents) {
    double product = 1;
    for (const ir::Index extent : extents) product *= static_cast<double>(sizes.Size(extent));
    return product;
  };
  // A gather reads only part of its table.
  std::unordered_map<const ir::Buffer*, double> loads;
  for (const hlir::Stage& stage : kernel.stages) {
    const double work = points(stage.definition->Extents());
    totals.flops += work * FlopsOf(*stage.definition);
    for (const ir::Expr load : stage.definition->Loads()) loads[load->buffer] += work;
  }
  for (const ir::Buffer* read : kernel.Reads())
    totals.bytes += std::min(points(read->shape), loads[read]) * ByteSize(read->dtype);
  for (const ir::Buffer* written : kernel.Writes())
    totals.bytes += points(written->shape) * ByteSize(written->dtype);
}

}  // namespace

Profile Executable::Profile(const std::vector<Tensor>& inputs) const {
  const TimedRun run = MedianRun(*this, inputs);
  const LoweredProgram lowered = compiled_->LowerAgain();
  tenfuse::Profile profile{run.seconds};
  for (const LoweredProgram::Kernel& kernel : lowered.kernels)
    profile.kernels.push_back({static_cast<int>(profile.kernels.size()), Join(kernel.operators)});
  for (const Timeline::Span& span : run.spans) {
    profile.spans.push_back({span.kernel, span.start, span.end - span.start});
    Profile::Kernel& totals = profile.kernels[span.kernel];
    ++totals.runs;
    totals.seconds += span.end - span.start;
    totals.bytes += static_cast<double>(span.bytes);
    hlir::Interpreter sizes;
    for (const auto& [number, value] : span.symbols)
      sizes.Bind(lowered.context->symbols()[number], value);
    if (const hlir::Kernel* kernel = lowered.kernels[span.kernel].generated)
      AddWork(*kernel, sizes, totals);
  }
  return profile;
}

std::string Profile::ToString() const {
  constexpr size_t kLongestOperators = 52;
  std::vector<Kernel> ran = kernels;
  std::erase_if(ran, [](const Kernel& kernel) { return kernel.runs == 0; });
  std::ranges::stable_sort(ran, std::greater(), &Kernel::seconds);
  std::string text = "kernel  runs    time (us)  share     GB/s  GFLOP/s  operators\n";
  for (Kernel& kernel : ran) {
    if (kernel.operators.size() > kLongestOperators)
      kernel.operators.replace(kernel.operators.rfind(", ", kLongestOperators), -1, ", ...");
    text += fmt::format("{:6} {:5} {:12.1f} {:5.1f}% {:8.1f} {:8.1f}  {}\n", kernel.number,
                        kernel.runs, kernel.seconds * 1e6, 100 * kernel.seconds / seconds,
                        kernel.bytes / kernel.seconds * 1e-9, kernel.flops / kernel.seconds * 1e-9,
                        kernel.operators);
  }
  return text + fmt::format("  call {:18.1f}", seconds * 1e6);
}

// Operators' names are identifiers, so nothing here needs escaping.
void Profile::SaveTrace(const std::filesystem::path& path) const {
  const auto event = [](const std::string& name, double start, double length) {
    return fmt::format(
        R"({{"name": "{}", "ph": "X", "pid": 1, "tid": 1, "ts": {:.3f}, "dur": {:.3f}}})", name,
        start * 1e6, length * 1e6);
  };
  runtime::WriteAtomically(path, runtime::Keeping::kDurable, [&](const runtime::Sink& write) {
    write("{\"traceEvents\": [\n" + event("call", 0, seconds));
    for (const Span& span : spans) {
      write(",\n" + event(fmt::format("kernel {}: {}", span.kernel, kernels[span.kernel].operators),
                          span.start, span.seconds));
    }
    write("\n]}\n");
  });
}

}  // namespace tenfuse
