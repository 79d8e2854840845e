#include "codegen/cuda/module.h"
#include "codegen/x86/jit.h"
#include "frontend/pipeline.h"

namespace tenfuse {

std::vector<Tensor> Executable::Run(const std::vector<Tensor>& inputs) const {
  return RunOn(Stream(), inputs);
}

void Executable::Run(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) const {
  RunOn(Stream(), inputs, outputs);
}

std::vector<Tensor> Executable::RunByName(const std::map<std::string, Tensor>& inputs) const {
  return Run(program().OrderInputs({}, inputs));
}

std::vector<Tensor> Executable::RunOn(Stream stream, const std::vector<Tensor>& inputs) const {
  return std::visit([&](const auto& each) { return each.Run(inputs, stream); },
                    compiled_->runnable);
}

void Executable::RunOn(Stream stream, const std::vector<Tensor>& inputs,
                       const std::vector<Tensor>& outputs) const {
  std::visit([&](const auto& each) { each.Run(inputs, outputs, stream); }, compiled_->runnable);
}

std::vector<TensorType> Executable::OutputTypes(const std::vector<Tensor>& inputs) const {
  const auto* plan = std::get_if<runtime::Plan>(&compiled_->runnable);
  if (!plan) return {};
  const runtime::Signature& signature = plan->signature;
  const runtime::Sizes sizes = signature.Bind(inputs);
  std::vector<TensorType> types;
  types.reserve(signature.outputs.size());
  for (size_t i = 0; i < signature.outputs.size(); ++i)
    types.push_back({signature.outputs[i].dtype, signature.OutputShape(i, sizes)});
  return types;
}

const Program& Executable::program() const { return compiled_->program; }
int Executable::threads() const { return compiled_->threads; }

int Executable::KernelCount() const {
  const auto* flow = std::get_if<runtime::Flow>(&compiled_->runnable);
  size_t count = flow ? 0 : std::get<runtime::Plan>(compiled_->runnable).kernels.size();
  for (size_t i = 0; flow && i < flow->instructions.size(); ++i) {
    count += flow->instructions[i].plan.kernels.size() +
             (MovesData(flow->instructions[i].routine) ? 1 : 0);
  }
  return static_cast<int>(count);
}

int64_t Executable::TemporaryBytes(const std::vector<Tensor>& inputs) const {
  return std::visit([&](const auto& each) { return each.TemporaryBytes(inputs); },
                    compiled_->runnable);
}

std::string Executable::Explain(bool verbose) const {
  return tenfuse::Explain(*compiled_, verbose);
}

std::string Executable::Source() const {
  const auto phases = LowerPhases(*compiled_);
  std::vector<codegen::Function> functions;
  for (const auto& phase : phases) {
    if (const auto* lowered = std::get_if<Lowered>(&phase))
      std::ranges::copy(lowered->functions, std::back_inserter(functions));
  }
  const auto* cpu = std::get_if<codegen::CpuTarget>(&compiled_->target);
  return cpu ? codegen::PrintLlvm(functions, *cpu) : codegen::PrintCuda(functions);
}

}  // namespace tenfuse
