#include "frontend/constants.h"

#include "runtime/memory.h"

namespace tenfuse {
namespace {

using hlir::ConstantData;
using Source = ConstantsRecipe::Source;

ConstantData& DataOf(const hlir::Operation& constant) {
  return *std::get<std::shared_ptr<ConstantData>>(constant.attributes.at("data"));
}

ConstantData::Bytes BytesOf(const Tensor& tensor) {
  return {std::make_shared<Tensor>(tensor), tensor.data()};
}

std::vector<Tensor> Gather(const std::vector<Source>& sources, const hlir::ProgramData& program) {
  std::vector<Tensor> tensors;
  for (const Source& source : sources) {
    const auto* operation = std::get_if<size_t>(&source);
    tensors.push_back(operation ? TensorOf(DataOf(program.operations.at(*operation)))
                                : std::get<Tensor>(source));
  }
  return tensors;
}

}  // namespace

Tensor TensorOf(const ConstantData& elements) {
  const ConstantData::Bytes data = elements.Get();
  return Tensor::View(elements.dtype(), data.get(), {elements.size()})
      .OwnedBy(std::const_pointer_cast<void>(data));
}

std::shared_ptr<ConstantData> ElementsOf(const Tensor& tensor) {
  return std::make_shared<ConstantData>(tensor.dtype(), tensor.size(), BytesOf(tensor));
}

// One at a time, so that no more than one weight is held twice.
void ConstantsRecipe::Fill(runtime::Plan& plan, const hlir::ProgramData& program) && {
  plan.constants = Gather(as_they_are, program);
  for (Packing& packing : packings) {
    runtime::Plan setup = std::move(packing.setup);
    setup.backend = plan.backend;
    setup.constants = Gather(packing.reads, program);
    const runtime::Signature& signature = setup.signature;
    const Tensor& packed = plan.constants.emplace_back(runtime::NewConstant(
        signature.outputs[0].dtype, signature.OutputShape(0, signature.initial_sizes)));
    setup.Run({}, {&packed, 1}, {});
    if (!packing.way_back) continue;
    const auto* operation = std::get_if<size_t>(packing.reads.data());
    if (!operation) continue;
    ConstantData& source = DataOf(program.operations[*operation]);
    source.RemakeWith([packed, way_back = *packing.way_back, size = source.size()] {
      const Tensor elements = runtime::NewConstant(packed.dtype(), {size});
      way_back.Run(static_cast<const char*>(packed.data()), static_cast<char*>(elements.data()),
                   ByteSize(packed.dtype()));
      return BytesOf(elements);
    });
  }
}

ConstantSources::ConstantSources(const hlir::ProgramData& program) {
  for (size_t i = 0; i < program.operations.size(); ++i) {
    if (program.operations[i].name == "constant") operations_[&DataOf(program.operations[i])] = i;
  }
}

Source ConstantSources::operator()(const ConstantData& elements) const {
  const auto found = operations_.find(&elements);
  return found == operations_.end() ? Source(TensorOf(elements)) : found->second;
}

}  // namespace tenfuse
