#pragma once

#include <map>
#include <variant>

#include "hlir/graph.h"

namespace tenfuse::hlir {

// A result of an earlier operation. Results are numbered through the program.
struct ValueId {
  size_t number;
};

// An attribute, or an operand: a ValueId or a plain number. Integers and sizes are both Index;
// uint64_t holds only those above int64.
using Argument = std::variant<ValueId, bool, Index, uint64_t, double, std::string, DType, Indices,
                              std::shared_ptr<const void>>;

struct Operation {
  std::string name;
  std::vector<Argument> operands;
  std::map<std::string, Argument, std::less<>> attributes;
  size_t result_count = 0;
};

// The builder's calls, as data. A traced `compute` body is among them: it is the operations that
// depend on an `index` operation.
struct ProgramData {
  std::string name;
  std::shared_ptr<const ir::Context> context;  // Owns the sizes in the arguments.
  std::vector<Operation> operations;
  std::vector<ValueId> outputs;
};

// Runs the strategies of the operations that the outputs need, in a context of the graph's own.
Graph Decompose(const ProgramData& program);

std::string ToString(const Argument& argument);
std::string ToString(const ProgramData& program);

}  // namespace tenfuse::hlir
