#pragma once

#include <tenfuse/tensor.h>

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "hlir/constant_data.h"
#include "ir/rewrite.h"
#include "support/routine.h"

namespace tenfuse::hlir {

using ir::Buffer;
using ir::Expr;
using ir::Index;
using ir::Indices;
using ir::Op;

struct Scan {
  size_t axis;
  bool reverse;  // It runs from the end.

  friend bool operator==(const Scan&, const Scan&) = default;
};

// A user's schedule: see manual/nest.h.
struct ManualSchedule {
  std::string steps;
  std::vector<const Buffer*> staged;  // What each compute_at and cache step fills.
};

// What a user's schedule has settled about a definition, which the passes then leave as it is.
enum class Pin : uint8_t {
  kFree,
  kLoops,  // Its axes, and that it is computed where the schedule says.
  kCopy,   // Also that it only copies.
};

// A tensor as a function of its index. With reduce extents it is
//   buffer[i...] = combine over r... of body(i..., r...),
// with a scan it combines the body up to each place on that axis, and otherwise it is a map.
// The body's variables are Axes().
struct Definition {
  const Buffer* buffer = nullptr;
  Expr body;
  Indices reduce_extents;
  Op combine = Op::kAdd;
  std::vector<int> operations;  // The program's operations that went into it, in order.

  std::optional<Scan> scan;
  bool contracts = false;  // It is a Contraction. Set by the last pass.
  Pin pin = Pin::kFree;
  std::shared_ptr<const ManualSchedule> schedule;

  bool IsMap() const { return !IsReduction() && !scan; }
  bool IsPinned() const { return pin != Pin::kFree; }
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
  std::shared_ptr<ConstantData> elements;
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

// A symbol whose value is known once a call has run.
struct Binding {
  static constexpr int kLength = -1;  // Of an array.

  Index symbol;
  int result = 0;
  int axis = 0;
};

// A step that is not a generated kernel. A buffer here may stand for a tensor array.
struct Call {
  Routine routine;
  std::vector<const Buffer*> operands;
  Indices sizes;
  std::vector<const Buffer*> results;  // Null if nothing needs one.
  std::vector<Binding> bindings;
  const Buffer* label = nullptr;  // Of a label, and of the jumps to it.
  std::string user;               // The operator, for errors.
  int operation = 0;              // Its number in the program.

  // How many of the graph's come before it.
  size_t definitions = 0;
  size_t requirements = 0;
};

// What a value is to users. Sparse rows take three outputs: rows, value and height.
using Kind = Tensor::Kind;

// A program decomposed into definitions and calls. The passes take one that has no calls: see
// Split.
struct Graph {
  std::shared_ptr<ir::Context> context = std::make_shared<ir::Context>();
  std::vector<const Buffer*> inputs;
  std::vector<Constant> constants;
  std::vector<Definition> definitions;  // Each after those that it reads.
  std::vector<Call> calls;
  std::vector<Output> outputs;
  std::vector<Kind> output_kinds;  // One for each of the program's outputs.
  std::vector<Requirement> requirements;
  std::vector<std::string> operation_names;  // Of the program's operations so far.

  const Buffer* NewTensor(DType dtype, Indices shape);
  // Where each defined buffer stands in `definitions`.
  std::unordered_map<const Buffer*, size_t> Positions() const;
  bool IsOutput(const Buffer* buffer) const;

  bool IsStraightLine() const {
    return calls.empty() && std::ranges::count(output_kinds, Kind::kDense) == std::ssize(outputs);
  }
};

// A running sum starts from -0, so that its first element is the first term, sign and all.
inline ir::Bits ScanStart(Op combine, DType dtype) {
  return combine == Op::kAdd ? ir::FromReal(dtype, -0.0) : IdentityOf(combine, dtype);
}

Indices AxesOf(ir::Context& context, std::span<const Index> extents);

// Replaces each load for which `replace` returns something. Its indices are rewritten first.
Expr ReplaceLoads(Expr body, const std::function<Expr(Expr)>& replace);

std::string ToString(const Definition& definition);
std::string ToString(const Graph& graph);

}  // namespace tenfuse::hlir
