#include "frontend/paddle/scope.h"

#include "frontend/paddle/operators.h"

namespace tenfuse::paddle {
namespace {

// A loop's body may be traced again, and so nested loops exponentially often.
constexpr int64_t kMaxOperations = 500'000;

Value AtLeastVector(Value value) {
  if (value.variable.kind() != Tensor::Kind::kDense || Rank(value.variable) > 0) return value;
  value.variable = Reshaped(value.variable, {1});
  if (value.constant)
    value.constant = Tensor::View(value.constant->dtype(), value.constant->data(), {1}).Clone();
  return value;
}

}  // namespace

void Scope::Bind(const std::string& name, Value value) {
  values_.insert_or_assign(name, std::move(value));
}

const Value* Scope::Find(const std::string& name) const {
  if (const auto found = values_.find(name); found != values_.end()) return &found->second;
  return outer_ ? outer_->Find(name) : nullptr;
}

const Value& Scope::Get(const std::string& name) const {
  if (const Value* value = Find(name)) return *value;
  Fail("'{}' is not yet written, or is a side result that is not supported", name);
}

void Scope::Run(const Block& block) {
  for (const Operation& operation : block.operations) {
    try {
      Translate(operation);
    } catch (const Error& error) {
      Fail("node '{}' ({}): {}", LabelOf(operation), operation.type, error.what());
    }
  }
}

void Scope::Translate(const Operation& operation) {
  if (++import_.operation_count > kMaxOperations)
    Fail("the model expands to over {} operations", kMaxOperations);
  const Operator& op = *FindOperator(format(), operation.type);
  Node node(*this, operation, op.arguments);
  Values results = op.translate(node);
  node.RequireAllRead();
  const size_t moved_inputs = op.folding == Folding::kJoins ? node.List("X").size() : 1;
  Fold({op.folding, Retranslation(op.translate, node), node.inputs, moved_inputs,
        std::string(op.arithmetic)},
       results);
  for (size_t i = 0; i < std::min(results.size(), operation.outputs.size()); ++i) {
    const std::string& name = operation.outputs[i];
    const bool is_vector = import_.model.vectors_of_one.contains(name);
    Bind(name, is_vector ? AtLeastVector(results[i]) : results[i]);
  }
}

std::string LabelOf(const Operation& operation) {
  if (!operation.outputs.empty()) return operation.outputs[0];
  for (const Slot& slot : operation.inputs) {
    if (!slot.variables.empty()) return slot.variables[0];
  }
  return "";
}

}  // namespace tenfuse::paddle
