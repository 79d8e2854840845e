#pragma once

#include <functional>
#include <vector>

#include "ir/rewrite.h"

namespace tenfuse::ir {

struct Stmt;
using Block = std::vector<Stmt>;

// Who runs a loop's iterations.
enum class Mapping : uint8_t {
  kSerial,
  kParallel,  // Threads, in any order.
  kVector,    // The lanes of one vector, in step. Lanes past the extent are masked off.
  kUnrolled,  // As kSerial, but unrolled by the target's compiler, so that arrays stay in
              // registers.
  kBlock,     // The blocks of a GPU's grid.
  kThreadY,   // The threads of a block, all at once. A warp is consecutive along x.
  kThreadX,
};

// What passes from one iteration to another.
enum class Carries : uint8_t {
  kUnknown,  // Primitives ask isl.
  kNothing,
  kAccumulation,  // Only accumulations, whose terms may be regrouped.
};

// A statement of a loop nest. It is a plain value: passes return changed copies.
struct Stmt {
  enum class Kind : uint8_t {
    kFor,
    kIf,
    kDeclare,     // A local buffer, private to one pass through the enclosing block.
    kStore,       // target = value.
    kAccumulate,  // target = combine(target, value). Lanes that share a target are combined first.
    kPrefetch,    // A hint that target will be accessed. It may be out of range.
    // Among the threads that differ only in `var`:
    kBarrier,  // Each waits for the others, and then sees their stores. With no var, the whole
               // block.
    kCombine,  // Each one's target becomes the combination of all their targets.
  };

  Kind kind = Kind::kStore;
  Index var;
  Mapping mapping = Mapping::kSerial;
  Carries carries = Carries::kUnknown;
  int lanes = 1;
  const Buffer* buffer = nullptr;
  Expr target;  // Written as the load of the same element.
  Expr value;
  Op combine = Op::kAdd;
  Block body;

  bool Is(Kind other) const { return kind == other; }
  bool IsLoop() const { return kind == Kind::kFor; }
  bool Writes() const { return kind == Kind::kStore || kind == Kind::kAccumulate; }
  Index extent() const { return var.extent(); }
  friend bool operator==(const Stmt&, const Stmt&) = default;
};

Stmt For(Index var, Carries carries, Block body);
Stmt MappedFor(Mapping mapping, Index var, Block body);
Stmt VectorFor(Index var, int lanes, Block body);
Stmt If(Expr condition, Block body);
Stmt Declare(const Buffer* buffer);
Stmt Store(Expr target, Expr value);
// The value may be narrower than the target, as when float32 terms are summed in float64.
Stmt Accumulate(Op combine, Expr target, Expr value);
Stmt Prefetch(Expr target);
Stmt Barrier(Index member = 0);
Stmt CombineAcross(Index member, Op combine, Expr target);

// Loops over `vars`, the first outermost.
Block Nest(std::span<const Index> vars, Carries carries, Block body);
// The loops that start here and have nothing between them.
std::vector<const Stmt*> PerfectNest(const Stmt& loop);

void Append(Block& block, Block more);
// Outer statements first.
void ForEach(const Block& block, const std::function<void(const Stmt&)>& visit);
// The loads and the targets, each once.
std::vector<Expr> Accesses(const Block& block);
// The targets, values, conditions and loop variables.
std::vector<Expr> Expressions(const Block& block);
// Rewrites every expression. The statements keep their structure.
Block Rewrite(const Block& block, Rewriter& rewrite);
Block Substitute(const Block& block, Index var, Index value);
Block FlattenAccesses(const Block& block);
// Drops the statements that provably do nothing, and the conditions that always hold.
Block Prune(Block block);

}  // namespace tenfuse::ir
