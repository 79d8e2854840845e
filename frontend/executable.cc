#include "codegen/jit.h"
#include "frontend/pipeline.h"

namespace tenfuse {

std::vector<Tensor> Executable::Run(const std::vector<Tensor>& inputs) const {
  return compiled_->plan.Run(inputs);
}

void Executable::Run(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) const {
  compiled_->plan.Run(inputs, outputs);
}

std::vector<Tensor> Executable::RunByName(const std::map<std::string, Tensor>& inputs) const {
  return Run(program().OrderInputs({}, inputs));
}

const Program& Executable::program() const { return compiled_->program; }
int Executable::threads() const { return compiled_->plan.threads; }
int Executable::KernelCount() const { return static_cast<int>(compiled_->plan.kernels.size()); }

int64_t Executable::TemporaryBytes(const std::vector<Tensor>& inputs) const {
  return compiled_->plan.TemporaryBytes(inputs);
}

std::string Executable::Explain(bool verbose) const {
  return tenfuse::Explain(Lower(program(), compiled_->target, compiled_->fuse), verbose);
}

std::string Executable::Source() const {
  return codegen::PrintLlvm(Lower(program(), compiled_->target, compiled_->fuse).functions,
                            compiled_->target);
}

}  // namespace tenfuse
