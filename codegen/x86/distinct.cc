#include "codegen/x86/distinct.h"

#include <map>

namespace tenfuse::codegen {
namespace {

// All that the emitter reads of a function, as numbers. Things are numbered as they first appear.
class Fingerprint {
 public:
  explicit Fingerprint(const Function& function) {
    for (const ir::Buffer* buffer : function.buffers) NumberOf(buffer);
    for (const ir::Index size : function.sizes) Add(size);
    Add(function.tasks);
  }

  std::vector<int64_t> Take() { return std::move(numbers_); }

 private:
  int64_t NumberOf(const void* thing) {
    return seen_.try_emplace(thing, std::ssize(seen_)).first->second;
  }

  template <typename... Fields>
  void Write(Fields... fields) {
    (numbers_.push_back(static_cast<int64_t>(fields)), ...);
  }

  void Add(const ir::Node* node) {
    const bool is_new = !seen_.contains(node);
    Write(NumberOf(node));
    if (!is_new || node == nullptr) return;
    Write(node->op, node->dtype, node->op == ir::Op::kVar ? 0 : node->value, NumberOf(node->buffer),
          node->operands.size());
    for (const int64_t coefficient : node->coefficients) Write(coefficient);
    for (const ir::Node* operand : node->operands) Add(operand);
  }

  void Add(ir::Index index) {
    Write(index.constant());
    Add(index.node());
  }

  void Add(const ir::Stmt& stmt) {
    Write(stmt.kind, stmt.mapping, stmt.lanes, stmt.combine, NumberOf(stmt.buffer),
          stmt.body.size());
    if (stmt.buffer) Add(AlignedBytes(*stmt.buffer));
    Add(stmt.var);
    Add(stmt.target.node());
    Add(stmt.value.node());
    for (const ir::Stmt& inner : stmt.body) Add(inner);
  }

  std::unordered_map<const void*, int64_t> seen_ = {{nullptr, 0}};
  std::vector<int64_t> numbers_;
};

}  // namespace

std::vector<size_t> FirstTwins(std::span<const Function> functions) {
  std::map<std::vector<int64_t>, size_t> firsts;
  std::vector<size_t> twins;
  for (const Function& function : functions)
    twins.push_back(firsts.try_emplace(Fingerprint(function).Take(), twins.size()).first->second);
  return twins;
}

}  // namespace tenfuse::codegen
