#include "codegen/cuda/module.h"
#include "codegen/x86/jit.h"
#include "frontend/pipeline.h"

namespace tenfuse {

std::vector<Tensor> Executable::Run(const std::vector<Tensor>& inputs) const {
  return compiled_->plan.Run(inputs, Stream());
}

void Executable::Run(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) const {
  compiled_->plan.Run(inputs, outputs, Stream());
}

std::vector<Tensor> Executable::RunByName(const std::map<std::string, Tensor>& inputs) const {
  return Run(program().OrderInputs({}, inputs));
}

std::vector<Tensor> Executable::RunOn(Stream stream, const std::vector<Tensor>& inputs) const {
  return compiled_->plan.Run(inputs, stream);
}

void Executable::RunOn(Stream stream, const std::vector<Tensor>& inputs,
                       const std::vector<Tensor>& outputs) const {
  compiled_->plan.Run(inputs, outputs, stream);
}

std::vector<TensorType> Executable::OutputTypes(const std::vector<Tensor>& inputs) const {
  const runtime::Signature& signature = compiled_->plan.signature;
  const runtime::Sizes sizes = signature.Bind(inputs);
  std::vector<TensorType> types;
  types.reserve(signature.outputs.size());
  for (size_t i = 0; i < signature.outputs.size(); ++i)
    types.push_back({signature.outputs[i].dtype, signature.OutputShape(i, sizes)});
  return types;
}

const Program& Executable::program() const { return compiled_->program; }
int Executable::threads() const { return compiled_->threads; }
int Executable::KernelCount() const { return static_cast<int>(compiled_->plan.kernels.size()); }

int64_t Executable::TemporaryBytes(const std::vector<Tensor>& inputs) const {
  return compiled_->plan.TemporaryBytes(inputs);
}

std::string Executable::Explain(bool verbose) const {
  return tenfuse::Explain(Lower(program(), compiled_->target, compiled_->fuse),
                          compiled_->resources, verbose);
}

std::string Executable::Source() const {
  const Lowered lowered = Lower(program(), compiled_->target, compiled_->fuse);
  const auto* cpu = std::get_if<codegen::CpuTarget>(&compiled_->target);
  return cpu ? codegen::PrintLlvm(lowered.functions, *cpu) : codegen::PrintCuda(lowered.functions);
}

}  // namespace tenfuse
