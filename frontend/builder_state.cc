#include "frontend/builder_state.h"

#include "frontend/size_access.h"
#include "support/check.h"

namespace tenfuse {

std::vector<Variable> BuilderState::ApplyMany(std::string name,
                                              const std::vector<Operand>& operands,
                                              Attributes attributes) {
  hlir::Operation operation{.name = std::move(name), .attributes = std::move(attributes)};
  for (const Operand& operand : operands)
    operation.operands.push_back(ToArgument(operation.name, operand));
  return Record(std::move(operation));
}

std::vector<Variable> BuilderState::Record(hlir::Operation operation) {
  for (const size_t source : SourcesOf(operation)) {
    if (is_closed[source] && !operation.attributes.contains("stage"))
      Fail("{}: a size from inside a body cannot be used outside it", operation.name);
  }
  // Compile runs the strategies again, so their definitions are not kept.
  scratch.definitions.clear();
  scratch.requirements.clear();
  if (regions == 0) scratch.calls.clear();
  const hlir::Values results = hlir::Apply(scratch, operation, values);

  for (const hlir::Argument& operand : operation.operands) {
    if (const auto* id = std::get_if<hlir::ValueId>(&operand)) is_result[id->number] = false;
  }
  const bool is_input = operation.name == "create_input";
  const bool in_body = regions > 0 || tracing > (operation.name == "compute" ? 1 : 0);
  std::vector<Variable> variables;
  for (const hlir::Value& result : results) {
    variables.push_back({shared_from_this(), values.size()});
    values.push_back(result);
    is_result.push_back(!is_input && !in_body);
    is_closed.push_back(false);
  }
  operation.result_count = results.size();
  program.operations.push_back(std::move(operation));
  return variables;
}

hlir::Argument BuilderState::ToArgument(std::string_view user, const Operand& operand) {
  const auto* variable = std::get_if<Variable>(&operand.value());
  if (!variable) return ToNumber(user, operand);
  if (variable->state_.get() != this) Fail("{}: the variable belongs to another builder", user);
  if (is_closed[variable->id_])
    Fail("{}: a value from inside a body cannot be used outside it", user);
  if (ValueOf(*variable).traced && tracing == 0) {
    Fail("{}: an index or element cannot be used outside its compute body", user);
  }
  return hlir::ValueId{variable->id_};
}

hlir::Argument BuilderState::ToNumber(std::string_view user, const Operand& operand) {
  if (const auto* size = std::get_if<Size>(&operand.value())) return ToIndex(user, *size);
  if (const auto* truth = std::get_if<bool>(&operand.value())) return *truth;
  if (const auto* large = std::get_if<uint64_t>(&operand.value())) return *large;
  if (const auto* real = std::get_if<double>(&operand.value())) return *real;
  Fail("{}: needs a plain number or a size, got a variable", user);
}

ir::Index BuilderState::ToIndex(std::string_view user, const Size& size) {
  const std::optional<std::string>& name = SizeAccess::BareName(size);
  if (!name) return SizeAccess::Unwrap(scratch.context, size);
  if (!symbol_names.contains(*name)) Fail("{}: no input has a size named '{}'", user, *name);
  return scratch.context->Symbol(*name);
}

ir::Indices BuilderState::ToIndices(std::string_view user, const Shape& sizes) {
  ir::Indices indices;
  for (const Size& size : sizes) indices.push_back(ToIndex(user, size));
  return indices;
}

std::vector<Variable> BuilderState::Unconsumed() {
  std::vector<Variable> variables;
  for (size_t id = 0; id < values.size(); ++id) {
    if (is_result[id]) variables.push_back({shared_from_this(), id});
  }
  return variables;
}

DType Variable::dtype() const { return state_->ValueOf(*this).dtype; }

Tensor::Kind Variable::kind() const { return state_->ValueOf(*this).kind; }
Variable Variable::rows() const { return state_->Apply("rows_of", {*this}); }
Variable Variable::value() const { return state_->Apply("value_of", {*this}); }

Size Variable::height() const {
  if (kind() != Tensor::Kind::kRows) Fail("height: needs sparse rows");
  return shape()[0];
}

Shape Variable::shape() const {
  if (kind() == Tensor::Kind::kArray)
    Fail("a tensor array has no shape; read an element, or use array_length");
  Shape shape;
  for (const ir::Index size : state_->ValueOf(*this).shape)
    shape.push_back(SizeAccess::Wrap(state_->scratch.context, size));
  return shape;
}

NetBuilder Variable::builder() const { return NetBuilder(state_); }

}  // namespace tenfuse
