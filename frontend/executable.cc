#include "frontend/explain.h"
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
const CompileOptions& Executable::options() const { return compiled_->options; }
int Executable::threads() const { return compiled_->settings.threads; }
int Executable::KernelCount() const { return compiled_->kernel_count; }

int64_t Executable::TemporaryBytes(const std::vector<Tensor>& inputs) const {
  return std::visit([&](const auto& each) { return each.TemporaryBytes(inputs); },
                    compiled_->runnable);
}

std::string Executable::Explain(bool verbose) const {
  return tenfuse::Explain(compiled_->LowerAgain(), compiled_->resources, verbose);
}

std::string Executable::Dot() const { return Draw(program(), compiled_->LowerAgain()); }

std::string Executable::Source() const {
  return PrintSource(compiled_->LowerAgain(), compiled_->settings);
}

void Executable::Export(const std::filesystem::path& path) const {
  runtime::Exported exported{compiled_->runnable, program().OutputNames()};
  exported.output_names.resize(program().data().outputs.size());
  exported.Write(path);
}

}  // namespace tenfuse
