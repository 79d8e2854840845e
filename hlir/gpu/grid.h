#pragma once

#include "hlir/schedule.h"

namespace tenfuse::hlir {

inline constexpr int kPackBytes = 16;  // The widest access of one thread.

// What one variant may take for granted about sizes, and what it has taken so far.
class Assumptions {
 public:
  struct Allowed {
    bool multiples = false;  // That a size is a multiple of a vector's lanes.
    bool limits = false;     // That a row fits in registers.
    bool narrow = false;     // That indices fit in 32 bits.
  };
  explicit Assumptions(Allowed allowed) : allowed_(allowed) {}

  // Each is true if the fact is proved, or is now assumed.
  bool IsMultiple(Index e, int64_t factor);
  bool IsAtMost(Index size, Index limit);

  bool narrow() const { return allowed_.narrow; }
  bool took_multiples() const { return took_multiples_; }
  // Not negative where all that was assumed is true.
  Index margin() const { return margin_; }

 private:
  bool FindRemainders(Index e, int64_t factor, Indices& remainders) const;

  Allowed allowed_;
  bool took_multiples_ = false;
  Index margin_ = 0;
};

// The blocks of one launch. Each block takes several tasks if there are more than `most_blocks`.
class Grid {
 public:
  static constexpr int64_t kMostBlocks = std::numeric_limits<int32_t>::max();

  Grid(ir::Context& context, Index tasks, Index most_blocks, Index threads_x, Index threads_y);

  Index task() const { return block_ + pass_ * block_.extent(); }
  Index block() const { return block_; }
  Index x() const { return x_; }
  Index y() const { return y_; }

  // `body` is what each thread runs for one task.
  ir::Stmt Launch(ir::Block body) const;

 private:
  Index block_;
  Index pass_;
  Index x_;
  Index y_;
};

// The limit on blocks for a grid that has no reason to be small.
inline Index MostBlocks(Index tasks, const Assumptions& assumptions) {
  return assumptions.narrow() ? tasks : Grid::kMostBlocks;
}

// A thread goes on after a failed check, so what depends on the check must then read nothing.
ir::Block GuardAfterChecks(const ir::Block& block);

struct Launch {
  ir::Stmt grid;
  std::string summary;
  std::vector<const Buffer*> scratch;
};

}  // namespace tenfuse::hlir
