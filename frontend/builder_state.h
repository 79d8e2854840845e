#pragma once

#include <tenfuse/net_builder.h>

#include <set>

#include "hlir/operator.h"

namespace tenfuse {

// A builder's record of its operations. Each runs its strategy at once, which checks it and gives
// the shapes of its results.
struct BuilderState : std::enable_shared_from_this<BuilderState> {
  using Attributes = decltype(hlir::Operation::attributes);

  std::vector<Variable> ApplyMany(std::string name, const std::vector<Operand>& operands,
                                  Attributes attributes = {});
  Variable Apply(std::string name, const std::vector<Operand>& operands,
                 Attributes attributes = {}) {
    return ApplyMany(std::move(name), operands, std::move(attributes))[0];
  }

  std::vector<Variable> Record(hlir::Operation operation);

  // `user` names the operator in errors.
  hlir::Argument ToArgument(std::string_view user, const Operand& operand);
  hlir::Argument ToNumber(std::string_view user, const Operand& operand);
  ir::Index ToIndex(std::string_view user, const Size& size);
  ir::Indices ToIndices(std::string_view user, const Shape& sizes);

  const hlir::Value& ValueOf(const Variable& variable) const { return values[variable.id_]; }
  std::vector<Variable> Unconsumed();

  hlir::ProgramData program;
  hlir::Graph scratch;
  std::vector<hlir::Value> values;
  std::set<std::string> input_names;
  std::set<std::string> symbol_names;
  int tracing = 0;  // How many compute bodies are open.
  int regions = 0;  // And how many of control flow.
  // For each value.
  std::vector<bool> is_result;  // Not an input, not part of a body, and not consumed.
  std::vector<bool> is_closed;  // It belongs to a body of control flow that has ended.
};

}  // namespace tenfuse
