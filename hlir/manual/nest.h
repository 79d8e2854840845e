#pragma once

#include "hlir/graph.h"
#include "ir/stmt.h"

// A user's schedule, applied to the loops of one definition.
namespace tenfuse::hlir {

struct ManualStep {
  std::string name;
  std::vector<std::string> words;
};
// "split i io ii 4; unroll ii", as tenfuse::Schedule writes them.
std::vector<ManualStep> ParseSteps(const std::string& steps);

// A perfect nest around one statement, which has the definition's own buffers.
struct ManualNest {
  struct Loop {
    std::string name;
    Index var;
    bool reduces;
    ir::Mapping mapping = ir::Mapping::kSerial;
    std::vector<const Buffer*> staged;  // Filled at the start of each iteration.
    std::optional<DType> opens_sums;    // Sums of this dtype start before it, and end after it.

    bool IsThread() const { return mapping >= ir::Mapping::kThreadY; }
    bool IsTask() const {
      return mapping == ir::Mapping::kParallel || mapping == ir::Mapping::kBlock;
    }
  };

  std::vector<Loop> loops;
  ir::Stmt statement;

  void Rewrite(ir::Rewriter& rewrite);
};

// Throws an Error that names the first step which cannot be taken, and why.
ManualNest ApplySteps(const Definition& definition);

}  // namespace tenfuse::hlir
