#include "ir/stmt.h"

namespace tenfuse::ir {
namespace {

bool DoesNothing(const Stmt& stmt) {
  switch (stmt.kind) {
    case Stmt::Kind::kFor: return stmt.body.empty() || stmt.extent().range().max <= 0;
    case Stmt::Kind::kIf: return stmt.body.empty() || stmt.value.IsConstant(0);
    case Stmt::Kind::kAccumulate:
      return stmt.value.Is(Op::kConst) &&
             stmt.value->value == IdentityOf(stmt.combine, stmt.value.dtype());
    default: return false;
  }
}

}  // namespace

Stmt For(Index var, Carries carries, Block body) {
  return {.kind = Stmt::Kind::kFor, .var = var, .carries = carries, .body = std::move(body)};
}

Stmt MappedFor(Mapping mapping, Index var, Block body) {
  Stmt loop = For(var, Carries::kAccumulation, std::move(body));
  loop.mapping = mapping;
  return loop;
}

Stmt VectorFor(Index var, int lanes, Block body) {
  Stmt loop = MappedFor(Mapping::kVector, var, std::move(body));
  loop.lanes = lanes;
  return loop;
}

Stmt If(Expr condition, Block body) {
  return {.kind = Stmt::Kind::kIf, .value = condition, .body = std::move(body)};
}

Stmt Declare(const Buffer* buffer) { return {.kind = Stmt::Kind::kDeclare, .buffer = buffer}; }

Stmt Store(Expr target, Expr value) {
  return {.kind = Stmt::Kind::kStore, .target = target, .value = value};
}

Stmt Accumulate(Op combine, Expr target, Expr value) {
  return {.kind = Stmt::Kind::kAccumulate, .target = target, .value = value, .combine = combine};
}

Stmt Prefetch(Expr target) { return {.kind = Stmt::Kind::kPrefetch, .target = target}; }

Stmt Barrier(Index member) { return {.kind = Stmt::Kind::kBarrier, .var = member}; }

Stmt CombineAcross(Index member, Op combine, Expr target) {
  return {.kind = Stmt::Kind::kCombine, .var = member, .target = target, .combine = combine};
}

Block Nest(std::span<const Index> vars, Carries carries, Block body) {
  for (size_t i = vars.size(); i-- > 0;) body = {For(vars[i], carries, std::move(body))};
  return body;
}

std::vector<const Stmt*> PerfectNest(const Stmt& loop) {
  std::vector<const Stmt*> loops = {&loop};
  while (loops.back()->body.size() == 1 && loops.back()->body[0].IsLoop()) {
    loops.push_back(loops.back()->body.data());
  }
  return loops;
}

void Append(Block& block, Block more) {
  for (Stmt& stmt : more) block.push_back(std::move(stmt));
}

void ForEach(const Block& block, const std::function<void(const Stmt&)>& visit) {
  for (const Stmt& stmt : block) {
    visit(stmt);
    ForEach(stmt.body, visit);
  }
}

std::vector<Expr> Expressions(const Block& block) {
  std::vector<Expr> expressions;
  ForEach(block, [&](const Stmt& stmt) {
    if (stmt.IsLoop()) expressions.emplace_back(stmt.var.node());
    if (stmt.value) expressions.push_back(stmt.value);
    if (stmt.target) expressions.push_back(stmt.target);
  });
  return expressions;
}

std::vector<Expr> Accesses(const Block& block) {
  std::vector<Expr> nodes = PostOrder(Expressions(block));
  std::erase_if(nodes, [](Expr node) { return !node.Is(Op::kLoad); });
  return nodes;
}

Block Rewrite(const Block& block, Rewriter& rewrite) {
  Block result;
  for (const Stmt& old : block) {
    Stmt stmt{.kind = old.kind,
              .var = rewrite(old.var),
              .mapping = old.mapping,
              .carries = old.carries,
              .lanes = old.lanes,
              .buffer = old.buffer,
              .target = old.target ? rewrite(old.target) : Expr(),
              .value = old.value ? rewrite(old.value) : Expr(),
              .combine = old.combine,
              .body = Rewrite(old.body, rewrite)};
    result.push_back(std::move(stmt));
  }
  return result;
}

Block Prune(Block block) {
  Block kept;
  for (Stmt& stmt : block) {
    stmt.body = Prune(std::move(stmt.body));
    if (stmt.Is(Stmt::Kind::kIf) && stmt.value.IsConstant(1)) {
      Append(kept, std::move(stmt.body));
    } else if (!DoesNothing(stmt)) {
      kept.push_back(std::move(stmt));
    }
  }
  return kept;
}

Block Substitute(const Block& block, Index var, Index value) {
  Rewriter rewrite([&](Expr e, Rewriter&) { return e.Uses(var) ? Expr() : e; });
  rewrite.Replace(var, value);
  return Rewrite(block, rewrite);
}

Block FlattenAccesses(const Block& block) {
  Rewriter rewrite([](Expr e, Rewriter& self) {
    if (!e.Is(Op::kLoad)) return Expr();
    const Expr load = self.WithOperandsRewritten(e);
    return load.Is(Op::kLoad) ? Flatten(load) : load;
  });
  return Rewrite(block, rewrite);
}

}  // namespace tenfuse::ir
