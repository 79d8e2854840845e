#pragma once

#include "hlir/graph.h"

namespace tenfuse::hlir {

// Evaluates definitions one element at a time, with no schedule. It is the reference for the
// compiler, and it folds constants. Sums and products accumulate in extended precision.
class Interpreter {
 public:
  void Bind(Index symbol, int64_t value) { symbols_[symbol.node()] = value; }
  void Bind(const Buffer* buffer, const void* data) { data_[buffer] = data; }

  int64_t Size(Index size) const;
  // Fills `result`, and binds the definition's buffer to it. A failed check throws.
  void Run(const Definition& definition, void* result);

 private:
  class Tape;

  std::unordered_map<const ir::Node*, int64_t> symbols_;
  std::unordered_map<const Buffer*, const void*> data_;
};

}  // namespace tenfuse::hlir
