// Each trial turns one knob in all the kernels, and each kernel keeps what served it best.
#include "frontend/tuning.h"

#include <random>

#include "frontend/cache.h"
#include "hlir/interpreter.h"
#include "ir/print.h"
#include "runtime/timeline.h"
#include "support/check.h"
#include "support/text.h"

namespace tenfuse {
namespace {

using hlir::Knobs;
using Clock = std::chrono::steady_clock;

constexpr double kLeastGain = 1.04;  // Less could be noise.
constexpr size_t kLeastRounds = 3;
constexpr size_t kMostRounds = 400;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Inputs in which each symbol has this value. Nothing if they would be large.
std::optional<std::vector<Tensor>> MadeUpWith(const hlir::Graph& graph, int64_t value) {
  constexpr int64_t kMostElements = 1 << 22;
  hlir::Interpreter sizes;
  for (const ir::Index symbol : graph.context->symbols()) sizes.Bind(symbol, value);
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): any values will do.
  std::uniform_real_distribution<double> real(0.5, 1.5);
  std::vector<Tensor> inputs;
  for (const ir::Buffer* input : graph.inputs) {
    const ir::Index count = ir::Product(input->shape);
    if (value > 1 && !count.IsConstant() && sizes.Size(count) > kMostElements) return {};
    Tensor::Dims shape;
    for (const ir::Index size : input->shape) shape.push_back(sizes.Size(size));
    const Tensor& tensor = inputs.emplace_back(Tensor::Empty(input->dtype, shape));
    for (int64_t i = 0; i < tensor.size(); ++i) {
      ir::WriteScalar(input->dtype, tensor.data(), i,
                      ir::FromReal(input->dtype, IsFloat(input->dtype) ? real(random) : 1));
    }
  }
  return inputs;
}

// The largest that the program takes, and that leave time for the trials.
std::vector<Tensor> MadeUp(const Executable& executable, double seconds) {
  constexpr double kCallsInAll = 200;
  const hlir::Graph graph = hlir::Decompose(executable.program().data());
  if (std::ranges::contains(graph.operation_names, "while_loop"))
    Fail("tune: a loop might never end on inputs that are made up; give examples");
  std::optional<std::vector<Tensor>> chosen;
  std::string refusal;
  for (int64_t value = 1; value <= (graph.context->symbols().empty() ? 1 : 1024); value *= 2) {
    try {
      const auto inputs = MadeUpWith(graph, value);
      if (!inputs) break;
      const Clock::time_point start = Clock::now();
      executable.Run(*inputs);
      if (chosen && SecondsSince(start) > seconds / kCallsInAll) break;
      chosen = inputs;
    } catch (const Error& error) {
      refusal = error.what();
    }
  }
  if (!chosen)
    Fail("tune: give examples, as the inputs that were made up are refused: {}", refusal);
  return *chosen;
}

std::vector<double> KernelSeconds(const Executable& executable, const std::vector<Tensor>& inputs) {
  runtime::Timeline timeline;
  executable.Run(inputs);
  std::vector<double> seconds(executable.KernelCount());
  for (const runtime::Timeline::Span& span : timeline.spans)
    seconds[span.kernel] += span.end - span.start;
  return seconds;
}

// How many times as fast each kernel is in the trial. The two take turns, so drift cancels out.
std::vector<double> Gains(const Executable& usual, const Executable& trial,
                          const std::vector<Tensor>& inputs, double seconds) {
  std::vector<std::vector<double>> ratios(usual.KernelCount());
  const Clock::time_point start = Clock::now();
  for (size_t round = 0;
       round < kLeastRounds || (round < kMostRounds && SecondsSince(start) < seconds); ++round) {
    usual.Run(inputs);
    const std::vector<double> before = KernelSeconds(usual, inputs);
    trial.Run(inputs);
    const std::vector<double> after = KernelSeconds(trial, inputs);
    for (size_t i = 0; i < ratios.size(); ++i)
      ratios[i].push_back(after[i] > 0 ? before[i] / after[i] : 1);
  }
  std::vector<double> gains;
  for (std::vector<double>& each : ratios) {
    std::ranges::sort(each);
    gains.push_back(each[each.size() / 2]);
  }
  return gains;
}

// As text, which shows whether a knob changed anything in a kernel.
std::vector<std::string> LoopsOfKernels(const LoweredProgram& program) {
  std::vector<std::string> texts(program.kernels.size());
  for (const auto& phase : program.phases) {
    const auto* lowered = std::get_if<Lowered>(&phase);
    for (size_t i = 0; lowered && i < lowered->schedules.size(); ++i) {
      for (const hlir::Variant& variant : lowered->schedules[i]) {
        for (const hlir::Step& step : variant.steps)
          texts[lowered->first_kernel + i] +=
              ToString(ir::Block{step.tasks}) + ToString(step.cycles);
      }
    }
  }
  return texts;
}

std::vector<Knobs> Search(const Program& program, const Settings& untuned,
                          const CompileOptions& options) {
  const Clock::time_point start = Clock::now();
  const Executable usual = Link(program, untuned, Generate(program.data(), untuned));
  const std::vector<Tensor> inputs =
      options.examples.empty() ? MadeUp(usual, options.tune) : options.examples;
  usual.Run(inputs);
  Settings best = untuned;
  best.knobs.resize(usual.KernelCount());
  std::vector<double> best_gains(best.knobs.size(), 1);
  std::vector<std::string> loops = LoopsOfKernels(Lower(program.data(), best));
  constexpr size_t kTrials = 2 * hlir::kKnobs.size();
  for (size_t number = 0; number < kTrials; ++number) {
    const double spent = SecondsSince(start);
    if (spent >= options.tune) break;
    if (options.progress)
      options.progress(std::max(spent / options.tune, static_cast<double>(number) / kTrials));
    const hlir::Knob& knob = hlir::kKnobs[number % hlir::kKnobs.size()];
    Settings trial = best;
    for (Knobs& each : trial.knobs) each.*knob.member = knob.others[number / hlir::kKnobs.size()];
    const std::vector<std::string> changed = LoopsOfKernels(Lower(program.data(), trial));
    if (changed == loops) continue;
    const std::vector<double> gains =
        Gains(usual, Link(program, trial, Generate(program.data(), trial)), inputs,
              (options.tune - spent) / static_cast<double>(kTrials - number));
    for (size_t i = 0; i < gains.size(); ++i) {
      if (changed[i] == loops[i] || gains[i] < best_gains[i] * kLeastGain) continue;
      best.knobs[i] = trial.knobs[i];
      best_gains[i] = gains[i];
      loops[i] = changed[i];
    }
  }
  return best.knobs;
}

}  // namespace

std::vector<Knobs> Tune(const Program& program, const Settings& settings,
                        const CompileOptions& options) {
  if (!(options.tune > 0))
    Fail("compile: tune must be a positive number of seconds, got {}", options.tune);
  if (!settings.cpu()) Fail("compile: tune is for the CPU's targets");
  const std::string shapes =
      Join(options.examples, "", [](const Tensor& each) { return ListText(each.shape()); });
  return ThroughCache<std::vector<Knobs>>(program, settings,
                                          fmt::format("tune {} {}", options.tune, shapes),
                                          [&] { return Search(program, settings, options); });
}

}  // namespace tenfuse
