#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/rewrite.h"

namespace tenfuse::hlir {

using ir::Buffer;
using ir::Expr;
using ir::Index;
using ir::Indices;
using ir::Op;

// A tensor as a function of its index. With reduce extents it is
//   buffer[i...] = combine over r... of body(i..., r...),
// and without them a map. The body's variables are Axes().
struct Definition {
  const Buffer* buffer = nullptr;
  Expr body;
  Indices reduce_extents;
  Op combine = Op::kAdd;
  std::vector<int> operations;  // The program's operations that went into it, in order.

  bool IsReduction() const { return !reduce_extents.empty(); }
  size_t rank() const { return buffer->shape.size(); }
  // The kept axes, then the reduced ones.
  Indices Extents() const;
  Indices Axes() const;
  std::vector<Expr> Loads() const { return ir::Collect(body, Op::kLoad); }
  // A typical count of evaluations of the body.
  double Work() const { return ir::Hint(ir::Product(Extents())); }
};

struct Constant {
  const Buffer* buffer;
  std::shared_ptr<const void> data;
};

// Passes may give the buffer another shape with the same elements in the same order.
struct Output {
  const Buffer* buffer;
  Indices shape;
};

// Text with a blank for each value.
struct Message {
  std::string text;
  Indices values;
};

// A fact about sizes that could not be proved, so each launch checks that it is not negative.
struct Requirement {
  Index margin;
  Message message;
};

// A program decomposed into maps and reductions.
struct Graph {
  std::shared_ptr<ir::Context> context = std::make_shared<ir::Context>();
  std::vector<const Buffer*> inputs;
  std::vector<Constant> constants;
  std::vector<Definition> definitions;  // Each after those that it reads.
  std::vector<Output> outputs;
  std::vector<Requirement> requirements;
  std::vector<std::string> operation_names;

  const Buffer* NewTensor(DType dtype, Indices shape);
  // Where each defined buffer stands in `definitions`.
  std::unordered_map<const Buffer*, size_t> Positions() const;
  bool IsOutput(const Buffer* buffer) const;

 private:
  int tensor_count_ = 0;
};

Indices AxesOf(ir::Context& context, std::span<const Index> extents);

// Replaces each load for which `replace` returns something. Its indices are rewritten first.
Expr ReplaceLoads(Expr body, const std::function<Expr(Expr)>& replace);

std::string ToString(const Definition& definition);
std::string ToString(const Graph& graph);

}  // namespace tenfuse::hlir
