#include "hlir/program.h"

#include <tenfuse/program.h>

#include "frontend/size_access.h"
#include "ir/print.h"
#include "support/arithmetic.h"
#include "support/check.h"
#include "support/text.h"

namespace tenfuse {

const std::string& Program::name() const { return data_->name; }
std::string Program::ToString() const { return hlir::ToString(*data_); }

std::vector<InputType> Program::Inputs() const {
  std::vector<InputType> inputs;
  for (const hlir::Operation& operation : data_->operations) {
    if (operation.name != "create_input") continue;
    const auto& attributes = operation.attributes;
    inputs.push_back(
        {std::get<std::string>(attributes.at("name")), std::get<DType>(attributes.at("dtype"))});
    for (const ir::Index size : std::get<ir::Indices>(attributes.at("shape")))
      inputs.back().shape.push_back(size.IsConstant() ? Size(size.constant()) : ir::ToString(size));
  }
  return inputs;
}

std::vector<std::string> Program::InputNames() const {
  std::vector<std::string> names;
  for (const hlir::Operation& operation : data_->operations) {
    if (operation.name == "create_input")
      names.push_back(std::get<std::string>(operation.attributes.at("name")));
  }
  return names;
}

Program Program::WithSizes(const std::map<std::string, Size>& sizes) const {
  const auto context = std::make_shared<ir::Context>();
  const std::vector<InputType> inputs = Inputs();
  ir::Rewriter replace;
  for (const auto& [name, size] : sizes) {
    const auto has_it = [&](const InputType& input) {
      return std::ranges::contains(input.shape, Size(name));
    };
    if (std::ranges::none_of(inputs, has_it)) Fail("with_sizes: no input has the size '{}'", name);
    const std::optional<std::string>& other = SizeAccess::BareName(size);
    if (other ? other->empty() || other->starts_with('?')
              : !size.IsConstant() || size.value() < 0 || size.value() > kMaxSize)
      Fail("with_sizes: '{}' needs a name or a number in [0, 2^48], got {}", name, size.ToString());
    replace.Replace(context->Symbol(name), other ? context->Symbol(*other) : size.value());
  }
  const auto data = std::make_shared<hlir::ProgramData>(*data_);
  data->context = context;
  for (hlir::Operation& operation : data->operations) {
    if (operation.name == "squeeze" && hlir::SizesIn(operation).empty())
      Fail("with_sizes: a squeeze must list its axes, or it might drop others");
    operation = MapSizes(std::move(operation),
                         [&](ir::Index size) { return replace(Import(*context, size)); });
  }
  hlir::Decompose(*data);  // Refuses sizes that do not fit together.
  return Program(data).WithOutputNames(output_names_);
}

std::vector<Tensor> Program::OrderInputs(std::vector<Tensor> first,
                                         const std::map<std::string, Tensor>& named) const {
  const std::vector<std::string> names = InputNames();
  for (const auto& [name, tensor] : named) {
    const auto place = std::ranges::find(names, name);
    if (place == names.end()) Fail("there is no input '{}'; the inputs are {}", name, Join(names));
    if (place - names.begin() < std::ssize(first)) Fail("input '{}' is given twice", name);
  }
  while (first.size() < names.size()) {
    const auto found = named.find(names[first.size()]);
    if (found == named.end()) Fail("input '{}' is missing", names[first.size()]);
    first.push_back(found->second);
  }
  return first;
}

}  // namespace tenfuse
