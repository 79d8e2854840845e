#pragma once

#include <unordered_map>
#include <unordered_set>

#include "codegen/cuda/spelling.h"
#include "codegen/function.h"

namespace tenfuse::codegen {

// Writes the lines of a kernel's body, and its expressions. A value that is used twice, or is long,
// gets a line and a name of its own.
class CudaWriter {
 public:
  explicit CudaWriter(const Function& function);

  const std::string& text() const { return text_; }
  void Line(std::string_view line);
  void Open(std::string_view head);
  void Close();

  std::string_view IndexType() const { return narrow_ ? "i32" : "i64"; }
  std::string NewName(std::string_view like) { return Identifier(like, name_count_++); }
  // Each returns the name, which the caller declares.
  const std::string& Bind(ir::Index atom, std::string name);
  const std::string& Bind(const ir::Buffer* buffer);
  // After the buffer is written.
  void Invalidate(const ir::Buffer* buffer);

  Code Value(ir::Expr e);
  // Pure indices are of IndexType(), and others are i64.
  Code Term(ir::Index e);
  std::string Element(ir::Expr access);

 private:
  Code Named(ir::Expr e);
  Code Spell(ir::Expr e);
  Code Algebra(ir::Expr e);
  Code Polynomial(std::span<const ir::Term> terms, int64_t constant, bool pure);
  Code Condition(ir::Index e);
  Code Load(ir::Expr load);
  bool IsPure(ir::Index e) const { return e.IsConstant() || pure_.contains(e.node()); }

  bool narrow_;
  std::unordered_set<const ir::Node*> pure_;
  std::unordered_map<const ir::Node*, int> readers_;
  std::unordered_map<const ir::Buffer*, std::string> buffers_;
  std::vector<std::unordered_map<const ir::Node*, std::string>> scopes_{1};
  size_t name_count_ = 0;
  size_t value_count_ = 0;
  std::string text_;
};

// A local of one element is a plain variable.
inline bool IsVariable(const ir::Buffer& buffer) {
  return buffer.scope == ir::Scope::kThread && ir::Product(buffer.shape) == 1;
}

}  // namespace tenfuse::codegen
