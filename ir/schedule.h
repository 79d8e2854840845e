#pragma once

#include <optional>

#include "ir/stmt.h"

// Schedule primitives. Each takes a loop and returns statements with the same effect, up to the
// grouping of accumulated terms. One that would change the effect throws an Error with the reason.
namespace tenfuse::ir {

// An outer loop over tiles around an inner loop, which is shorter in the last tile.
Stmt Split(const Stmt& loop, Index factor);

// The iterations from `begin` on, `count` of them.
Stmt Restrict(const Stmt& loop, Index begin, Index count);

// One loop in place of this one and the one directly inside.
Stmt Fuse(const Stmt& loop);
// As Fuse, but only if that needs no division: each access already treats the two as one axis.
std::optional<Stmt> Coalesce(const Stmt& loop);

// The perfect nest at `loop` with its variables in this order, outermost first.
Stmt Reorder(const Stmt& loop, std::span<const Index> order);

// The extent must be constant.
Block Unroll(const Stmt& loop);

// One loop for each loop in the body, and with `end_apart` one for what follows the last. Each
// iteration keeps its own copy of the locals, so the extent must never exceed the size
// `most_trips`.
Block Distribute(const Stmt& loop, Index most_trips, bool end_apart = false);

Stmt Parallelize(Stmt loop);

// Cuts the loop where a condition on its variable changes, and moves conditions that do not
// depend on it outside, as long as the code stays small. `finish` is applied to each piece.
Block Partition(const Stmt& loop, const std::function<Block(const Stmt&)>& finish);

// The accumulations whose target stays the same throughout the loop.
std::vector<Stmt> FixedAccumulations(const Stmt& loop);

// Keeps what the loop accumulates in locals of the terms' own dtype, and adds them to their
// targets once per block of iterations. That is both faster and more accurate than a running sum.
Block CacheAccumulators(const Stmt& loop);

// Runs `lanes * interleave` iterations at once, and the rest in vectors of `lanes`. The last one
// is masked, or overlaps its neighbour where repeating an iteration changes nothing.
// Interleaving hides latency: it gives independent chains, and several accumulators.
// The body may hold loops and locals, which then run once for each vector.
Block Vectorize(const Stmt& loop, int lanes, int interleave);
// False if the lanes would need control flow of their own.
bool HasUniformControl(const Block& body, Index var);

}  // namespace tenfuse::ir
