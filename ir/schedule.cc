#include "ir/schedule.h"

#include <map>
#include <set>

#include "ir/polyhedral.h"
#include "ir/print.h"
#include "ir/prover.h"
#include "support/check.h"

namespace tenfuse::ir {
namespace {

// The most terms that one narrow accumulator takes, which bounds its rounding error.
constexpr int64_t kTermsPerBlock = 128;

Context& ContextOf(const Stmt& loop) { return *loop.var.node()->context; }

Carries Together(Carries a, Carries b) {
  return a == Carries::kUnknown || b == Carries::kUnknown ? Carries::kUnknown : std::max(a, b);
}

const Stmt& OnlyInnerLoop(const Stmt& loop) {
  if (PerfectNest(loop).size() < 2) Fail("fuse: the loop must hold one loop and nothing else");
  if (loop.body[0].extent().Uses(loop.var)) Fail("fuse: the inner extent varies");
  return loop.body[0];
}

// Stand-ins for a loop's fixed accumulators, `width` of each.
class PartialAccumulators {
 public:
  PartialAccumulators(const Stmt& loop, int width)
      : context_(ContextOf(loop)), width_(width), originals_(FixedAccumulations(loop)) {
    for (const Stmt& original : originals_) {
      parts_.push_back(context_.NewBuffer(original.target->buffer->name + "_part",
                                          original.value.dtype(), {width}, Scope::kThread));
    }
  }

  bool NeedBlocks(Index extent) const {
    return !ProvesAtMost(extent, kTermsPerBlock * width_) &&
           std::ranges::any_of(originals_, [](const Stmt& stmt) {
             return stmt.combine == Op::kAdd && IsFloat(stmt.value.dtype());
           });
  }

  Block Redirect(const Block& body, Index lane) const {
    if (parts_.empty()) return body;
    Rewriter rewrite;
    for (size_t i = 0; i < parts_.size(); ++i) {
      rewrite.Replace(originals_[i].target, FlatLoad(parts_[i], lane));
    }
    return Rewrite(body, rewrite);
  }

  // `loops` between the start of the stand-ins and their addition to the real targets.
  Block Around(Block loops) const {
    const Index lane = width_ == 1 ? 0 : context_.NewVar(width_);
    const auto for_each_lane = [&](const Stmt& stmt) {
      return width_ == 1 ? stmt : VectorFor(lane, width_, {stmt});
    };
    Block block;
    for (size_t i = 0; i < parts_.size(); ++i) {
      const Op combine = originals_[i].combine;
      const Expr part = FlatLoad(parts_[i], lane);
      const Expr identity = FromBits(context_, part.dtype(), IdentityOf(combine, part.dtype()));
      block.push_back(Declare(parts_[i]));
      block.push_back(for_each_lane(Store(part, identity)));
      loops.push_back(for_each_lane(Accumulate(combine, originals_[i].target, part)));
    }
    Append(block, std::move(loops));
    return block;
  }

 private:
  Context& context_;
  int width_;
  std::vector<Stmt> originals_;
  std::vector<const Buffer*> parts_;
};

enum class Copies : uint8_t { kSideBySide, kOneAfterAnother };

// Gives each value of `var` its own copy of the locals declared in the body.
Block CopyLocals(Block body, Index var, Index count, Copies layout) {
  std::map<const Buffer*, const Buffer*> copies;
  const auto declare = [&](this const auto& self, Block& block) -> void {
    for (Stmt& stmt : block) {
      self(stmt.body);
      if (!stmt.Is(Stmt::Kind::kDeclare)) continue;
      const Buffer& old = *stmt.buffer;
      const Buffer*& copy = copies[&old];
      if (!copy)
        copy = old.context->NewBuffer(old.name, old.dtype, {Product(old.shape) * count},
                                      Scope::kThread);
      stmt.buffer = copy;
    }
  };
  declare(body);
  if (copies.empty()) return body;
  Rewriter rewrite([&](Expr e, Rewriter& self) {
    if (!e.Is(Op::kLoad) || !copies.contains(e->buffer)) return Expr();
    const Index offset = self(Flatten(e).offset());
    const Index place = layout == Copies::kSideBySide ? offset * count + var
                                                      : var * Product(e->buffer->shape) + offset;
    return FlatLoad(copies[e->buffer], place, self(e.guard()));
  });
  return Rewrite(body, rewrite);
}

// Whether running the body twice has the effect of running it once.
bool IsRepeatable(const Block& body) {
  std::set<const Buffer*> declared;

  bool repeatable = true;
  ForEach(body, [&](const Stmt& stmt) {
    if (stmt.Is(Stmt::Kind::kDeclare)) declared.insert(stmt.buffer);
    if (!stmt.Writes() || declared.contains(stmt.target->buffer)) return;
    repeatable &= stmt.Is(Stmt::Kind::kStore);
    ForEach(body, [&](const Stmt& reader) {
      repeatable &= !reader.value || !reader.value.Reads(stmt.target->buffer);
    });
  });
  return repeatable;
}

void RequireIndependence(const Stmt& loop, Mapping mapping, std::string_view primitive) {
  if (loop.carries == Carries::kNothing) return;
  if (loop.carries == Carries::kAccumulation && mapping == Mapping::kVector) return;
  if (const auto broken = BrokenByMapping(loop, mapping)) Fail("{}: {}", primitive, *broken);
}

}  // namespace

Stmt Restrict(const Stmt& loop, Index begin, Index count) {
  const Index var = ContextOf(loop).NewVar(count);
  return For(var, loop.carries, Substitute(loop.body, loop.var, begin + var));
}

Stmt Split(const Stmt& loop, Index factor) {
  const Index tile = ContextOf(loop).NewVar(CeilDiv(loop.extent(), factor));
  const bool even = loop.extent() % factor == 0;
  const Index count = even ? factor : Min(factor, loop.extent() - tile * factor);
  return For(tile, loop.carries, {Restrict(loop, tile * factor, count)});
}

Stmt Fuse(const Stmt& loop) {
  const Stmt& inner = OnlyInnerLoop(loop);
  const Index fused = ContextOf(loop).NewVar(loop.extent() * inner.extent());
  Rewriter rewrite;
  rewrite.Replace(loop.var, fused / inner.extent());
  rewrite.Replace(inner.var, fused % inner.extent());
  return For(fused, Together(loop.carries, inner.carries), Rewrite(inner.body, rewrite));
}

std::optional<Stmt> Coalesce(const Stmt& loop) {
  const Stmt& inner = OnlyInnerLoop(loop);
  const Index fused = ContextOf(loop).NewVar(loop.extent() * inner.extent());
  Rewriter rewrite;
  rewrite.Replace(loop.var, 0);
  rewrite.Replace(inner.var, fused);
  Block body = Rewrite(inner.body, rewrite);
  if (Substitute(body, fused, loop.var * inner.extent() + inner.var) != inner.body) return {};
  return For(fused, Together(loop.carries, inner.carries), std::move(body));
}

Stmt Reorder(const Stmt& loop, std::span<const Index> order) {
  const std::vector<const Stmt*> loops = PerfectNest(loop);
  if (!std::ranges::is_permutation(loops, order, {}, &Stmt::var)) {
    Fail("reorder: the order must list each loop of the perfect nest once");
  }
  if (std::ranges::contains(loops, Carries::kUnknown, &Stmt::carries)) {
    if (const auto broken = BrokenByReordering(loop, order)) Fail("reorder: {}", *broken);
  }
  Block body = loops.back()->body;
  for (size_t i = order.size(); i-- > 0;) {
    for (const Index inner : order.subspan(i + 1)) {
      if (order[i].extent().Uses(inner)) {
        Fail("reorder: the extent {} would be outside its variable", ToString(order[i].extent()));
      }
    }
    const Stmt* original = *std::ranges::find(loops, order[i], &Stmt::var);
    // Unknown dependences may now be carried by another loop of the nest.
    const bool known = !std::ranges::contains(loops, Carries::kUnknown, &Stmt::carries);
    body = {For(order[i], known ? original->carries : Carries::kUnknown, std::move(body))};
  }
  return std::move(body[0]);
}

Block Unroll(const Stmt& loop) {
  if (!loop.extent().IsConstant()) {
    Fail("unroll: the extent must be constant, got {}", ToString(loop.extent()));
  }
  Block block;
  for (int64_t i = 0; i < loop.extent().constant(); ++i) {
    Append(block, Substitute(loop.body, loop.var, i));
  }
  return block;
}

Block Distribute(const Stmt& loop, Index most_trips, bool end_apart) {
  // Running the iterations in step, as lanes do, needs the same independence.
  RequireIndependence(loop, Mapping::kVector, "distribute");
  Block declarations;
  Block loops = {For(loop.var, loop.carries, {})};
  for (Stmt& stmt : CopyLocals(loop.body, loop.var, most_trips, Copies::kOneAfterAnother)) {
    if (stmt.IsLoop() && std::ranges::any_of(loops.back().body, &Stmt::IsLoop)) {
      loops.push_back(For(loop.var, loop.carries, {}));
    }
    (stmt.Is(Stmt::Kind::kDeclare) ? declarations : loops.back().body).push_back(std::move(stmt));
  }
  Block& body = loops.back().body;
  if (const auto last = std::ranges::find_last_if(body, &Stmt::IsLoop);
      end_apart && last.size() > 1) {
    Stmt end = For(loop.var, loop.carries, Block(last.begin() + 1, last.end()));
    body.erase(last.begin() + 1, last.end());
    loops.push_back(std::move(end));
  }
  Append(declarations, std::move(loops));
  return declarations;
}

Stmt Parallelize(Stmt loop) {
  RequireIndependence(loop, Mapping::kParallel, "parallel");
  loop.mapping = Mapping::kParallel;
  return loop;
}

std::vector<Stmt> FixedAccumulations(const Stmt& loop) {
  std::vector<Stmt> found;
  std::set<const Buffer*> declared;
  Indices vars = {loop.var};
  ForEach(loop.body, [&](const Stmt& stmt) {
    if (stmt.IsLoop()) vars.push_back(stmt.var);
    if (stmt.Is(Stmt::Kind::kDeclare)) declared.insert(stmt.buffer);
    if (!stmt.Is(Stmt::Kind::kAccumulate) || declared.contains(stmt.target->buffer)) return;
    const bool moves = std::ranges::any_of(vars, [&](Index var) { return stmt.target.Uses(var); });
    if (!moves && std::ranges::find(found, stmt.target, &Stmt::target) == found.end()) {
      found.push_back(stmt);
    }
  });
  return found;
}

Block CacheAccumulators(const Stmt& loop) {
  if (loop.carries != Carries::kAccumulation) return {loop};
  const PartialAccumulators parts(loop, 1);
  if (!parts.NeedBlocks(loop.extent())) {
    return parts.Around({For(loop.var, loop.carries, parts.Redirect(loop.body, 0))});
  }
  Stmt blocks = Split(loop, kTermsPerBlock);
  blocks.body = CacheAccumulators(blocks.body[0]);
  return {blocks};
}

bool HasUniformControl(const Block& body, Index var) {
  bool uniform = true;
  ForEach(body, [&](const Stmt& stmt) {
    if (stmt.IsLoop() && (stmt.extent().Uses(var) || stmt.mapping != Mapping::kSerial)) {
      uniform = false;
    }
    if (stmt.Is(Stmt::Kind::kIf) && stmt.value.Uses(var)) uniform = false;
  });
  return uniform;
}

Block Vectorize(const Stmt& loop, int lanes, int interleave) {
  RequireIndependence(loop, Mapping::kVector, "vectorize");
  if (!HasUniformControl(loop.body, loop.var)) Fail("vectorize: control flow differs by lane");
  Context& context = ContextOf(loop);
  const Index extent = loop.extent();
  while (interleave > 1 && extent.range().max < int64_t{lanes} * interleave) interleave /= 2;
  const int wide = lanes * interleave;
  const PartialAccumulators parts(loop, wide);
  if (parts.NeedBlocks(extent)) {
    Stmt blocks = Split(loop, kTermsPerBlock * wide);
    blocks.body = Vectorize(blocks.body[0], lanes, interleave);
    return {blocks};
  }

  enum class Last : uint8_t { kLeftOut, kMasked, kOverlapping };
  Block loops;
  const auto add_vectors = [&](Index begin, Index count, int width, Last last) {
    const Index trips = last == Last::kLeftOut ? count / width : CeilDiv(count, width);
    if (trips.range().max <= 0) return;
    const Index trip = trips == 1 ? 0 : context.NewVar(trips);
    const Index lane =
        context.NewVar(last == Last::kMasked ? Min(width, count - trip * width) : width);
    const Index first =
        begin + (last == Last::kOverlapping ? Min(trip * width, count - width) : trip * width);
    Block body = parts.Redirect(Substitute(loop.body, loop.var, first + lane), lane);
    const Stmt vector =
        VectorFor(lane, width, CopyLocals(std::move(body), lane, width, Copies::kSideBySide));
    loops.push_back(trips == 1 ? vector : For(trip, loop.carries, {vector}));
  };
  // With nothing interleaved, one loop can end in an overlap.
  const bool overlaps = ProvesAtMost(lanes, extent) && IsRepeatable(loop.body);
  const Index rest = overlaps && interleave == 1 ? extent : extent % wide;
  add_vectors(0, rest == extent ? 0 : extent, wide, Last::kLeftOut);
  const bool even = rest % lanes == 0 || extent % lanes == 0;
  add_vectors(extent - rest, rest, lanes,
              even       ? Last::kLeftOut
              : overlaps ? Last::kOverlapping
                         : Last::kMasked);
  return parts.Around(std::move(loops));
}

}  // namespace tenfuse::ir
