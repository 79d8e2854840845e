#include "ir/context.h"

#include "ir/prover.h"
#include "support/check.h"
#include "support/interrupt.h"

namespace tenfuse::ir {
namespace {

// Passes recurse, at up to 600 bytes a level, and have to fit a stack of 8 MiB.
constexpr int kMaxDepth = 10'000;

std::vector<int> UsesOf(const Node& node) {
  std::vector<int> uses;
  if (node.op == Op::kVar) uses.push_back(static_cast<int>(node.value));
  if (node.op == Op::kLoad) uses.push_back(~node.buffer->id);
  // Only a kernel can run a check, so it counts as data even if it reads nothing but sizes.
  if (node.op == Op::kCheck) uses.push_back(std::numeric_limits<int>::min());
  for (const Node* operand : node.operands) {
    uses.append_range(operand->uses);
  }
  std::ranges::sort(uses);
  uses.erase(std::unique(uses.begin(), uses.end()), uses.end());
  if (node.op == Op::kReduce) std::erase(uses, static_cast<int>(node.operands[0]->value));
  return uses;
}

}  // namespace

size_t Context::Hash::operator()(const Node* node) const {
  size_t hash = static_cast<size_t>(node->op) * kDTypeCount + static_cast<size_t>(node->dtype);
  const auto mix = [&](int64_t part) {
    hash = (hash ^ (hash >> 29) ^ static_cast<size_t>(part)) * 0x9e3779b97f4a7c15;
  };
  mix(node->buffer ? node->buffer->id : -1);
  mix(node->value);
  for (const Node* operand : node->operands) mix(operand->serial);
  for (const int64_t coefficient : node->coefficients) mix(coefficient);
  return hash;
}

bool Context::Equal::operator()(const Node* a, const Node* b) const {
  return a->op == b->op && a->dtype == b->dtype && a->value == b->value && a->buffer == b->buffer &&
         a->operands == b->operands && a->coefficients == b->coefficients;
}

const Node* Context::Intern(Node node) {
  if (++lookups_ == 0) AllowInterrupt();  // Every pass keeps coming here.
  if (const auto found = interned_.find(&node); found != interned_.end()) return *found;
  node.context = this;
  node.serial = static_cast<int>(nodes_.size());
  for (const Node* operand : node.operands) {
    node.depth = std::max(node.depth, operand->depth + 1);
    node.spread = std::min(node.spread + operand->spread, 1'000'000);
  }
  if (node.depth > kMaxDepth)
    Fail("a size or the body of a compute is more than {} operations deep", kMaxDepth);
  node.range = RangeOf(node);
  node.factor = FactorOf(node);
  node.uses = UsesOf(node);
  return *interned_.insert(&nodes_.emplace_back(std::move(node))).first;
}

Index Context::Symbol(const std::string& name) {
  for (const Index symbol : symbols_) {
    if (SymbolName(symbol.node()) == name) return symbol;
  }
  const Buffer* label = NewBuffer(name, DType::kInt64, {});
  return symbols_.emplace_back(Index::Of(Intern({.op = Op::kSymbol, .buffer = label})));
}

Index Context::Var(int id, Index extent) {
  return Index::Of(Intern({.op = Op::kVar, .value = id, .operands = {extent.NodeIn(*this)}}));
}

const Buffer* Context::NewBuffer(std::string name, DType dtype, Indices shape, Scope scope) {
  const int id = static_cast<int>(buffers_.size());
  return &buffers_.emplace_back(Buffer{id, std::move(name), dtype, std::move(shape), scope, this});
}

int Context::AddMessage(const std::string& message) {
  auto found = std::ranges::find(messages_, message);
  if (found == messages_.end()) found = messages_.insert(found, message);
  return static_cast<int>(found - messages_.begin());
}

}  // namespace tenfuse::ir
