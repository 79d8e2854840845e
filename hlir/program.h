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
                              std::shared_ptr<ConstantData>>;

struct Operation {
  std::string name;  // Empty if it was withdrawn, and only keeps its results' numbers.
  std::vector<Argument> operands;
  std::map<std::string, Argument, std::less<>> attributes;
  size_t result_count = 0;
};

// The builder's calls, as data. A traced `compute` body is among them: it is the operations that
// depend on an `index` operation. So are the bodies of control flow: see ops/control.cc.
struct ProgramData {
  std::string name;
  std::shared_ptr<const ir::Context> context;  // Owns the sizes in the arguments.
  std::vector<Operation> operations;
  std::vector<ValueId> outputs;
};

// Those among its operands and attributes.
Indices SizesIn(const Operation& operation);

// A size that depends on data is named after the first result of the operation that finds it.
std::string DataSymbolName(size_t value_number, size_t count);
// Those results, for the symbols in a size, or in an operation's arguments.
std::vector<size_t> SourcesOf(Index size);
std::vector<size_t> SourcesOf(const Operation& operation);

// Whether it depends on data that is found by the value with this number, or a later one.
bool IsNewerThan(Index size, size_t value_number);

// The operation with each size among its operands and attributes changed.
Operation MapSizes(Operation operation, const std::function<Index(Index)>& change);

// Runs the strategies of the operations that the outputs need, in a context of the graph's own.
Graph Decompose(const ProgramData& program);

std::string ToString(const Argument& argument);
std::string ToString(const ProgramData& program);

}  // namespace tenfuse::hlir
