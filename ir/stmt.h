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
Stmt VectorFor(Index var, int lanes, Block body);
Stmt If(Expr condition, Block body);
Stmt Declare(const Buffer* buffer);
Stmt Store(Expr target, Expr value);
// The value may be narrower than the target, as when float32 terms are summed in float64.
Stmt Accumulate(Op combine, Expr target, Expr value);
Stmt Prefetch(Expr target);

// Loops over `vars`, the first outermost.
Block Nest(std::span<const Index> vars, Carries carries, Block body);
// The loops that start here and have nothing between them.
std::vector<const Stmt*> PerfectNest(const Stmt& loop);

void Append(Block& block, Block more);
// Outer statements first.
void ForEach(const Block& block, const std::function<void(const Stmt&)>& visit);
// The targets, values, conditions and loop variables.
std::vector<Expr> Expressions(const Block& block);
// Rewrites every expression. The statements keep their structure.
Block Rewrite(const Block& block, Rewriter& rewrite);
Block Substitute(const Block& block, Index var, Index value);
Block FlattenAccesses(const Block& block);
// Drops the statements that provably do nothing.
Block Prune(Block block);

}  // namespace tenfuse::ir
