#include "hlir/manual/lower.h"

#include <ranges>
#include <utility>

#include "hlir/manual/region.h"

namespace tenfuse::hlir {

using ir::Block;

Indices ManualLowering::TaskTrips(const ManualNest& nest) {
  Indices trips;
  for (const Loop& loop : nest.loops) {
    if (loop.IsTask()) trips.push_back(MostTrips(loop.var));
  }
  return trips;
}

Block ManualLowering::LowerTask(const ManualNest& nest, Index task) {
  places_ = Delinearize(task, TaskTrips(nest));
  return LowerFrom(0, nest);
}

Block ManualLowering::LowerFrom(size_t depth, ManualNest nest) {
  if (depth == nest.loops.size()) {
    const ir::Stmt& statement = nest.statement;
    return definition().IsReduction() ? Block{statement} : Keep(statement, statement.value);
  }
  const Loop loop = nest.loops[depth];
  if (loop.opens_sums) {
    // Whole tiles get code of their own, in which the sums can stay in registers.
    Index margin = 0;
    ir::Rewriter whole;
    for (const Loop& inner : std::span(nest.loops).subspan(depth)) {
      const Index extent = inner.var.extent();
      const auto uses = [&](const Loop& other) { return extent.Uses(other.var); };
      if (inner.reduces || inner.mapping == ir::Mapping::kSerial || !extent.Is(Op::kLeast) ||
          !MostTrips(inner.var).IsConstant() ||
          std::ranges::any_of(std::span(nest.loops).subspan(depth), uses))
        continue;
      margin = Min(margin, extent - MostTrips(inner.var));
      whole.Replace(extent, MostTrips(inner.var));
    }
    if (margin == 0 || !Sharers().empty()) return WithSums(depth, nest);
    const ir::Stmt partial = If(~NonNegative(context_, margin), WithSums(depth, nest));
    nest.Rewrite(whole);
    return {If(NonNegative(context_, margin), WithSums(depth, nest)), partial};
  }
  Block body;
  for (const Buffer* tensor : loop.staged) Append(body, Stage(tensor, depth, nest));
  Append(body, LowerFrom(depth + 1, std::move(nest)));
  if (!loop.IsTask()) return Around(loop, std::move(body));
  const Index place = places_[depth];
  return ir::Prune(
      {If(IsLess(context_, place, loop.var.extent()), Substitute(body, loop.var, place))});
}

// The results of the loops inside have a local tile of sums, which is passed on at the end.
Block ManualLowering::WithSums(size_t depth, ManualNest nest) {
  const DType dtype = std::exchange(nest.loops[depth].opens_sums, {}).value_or(DType());
  std::vector<Loop> kept;
  Indices vars;
  Indices shape;
  for (const Loop& loop : std::span(nest.loops).subspan(depth)) {
    if (loop.reduces) continue;
    kept.push_back(loop);
    vars.push_back(loop.var);
    shape.push_back(MostTrips(loop.var));
  }
  const auto for_each_sum = [&](Block body) {
    for (const Loop& loop : std::views::reverse(kept)) body = Around(loop, std::move(body));
    return body;
  };
  const Buffer* sums = context_.NewBuffer("sums", dtype, shape, ir::Scope::kThread);
  const Expr sum = ir::Load(sums, vars);
  const ir::Stmt outer = nest.statement;
  nest.statement.target = sum;
  Block block = {Declare(sums)};
  Append(block,
         for_each_sum({Store(sum, FromBits(context_, dtype, IdentityOf(outer.combine, dtype)))}));
  Append(block, LowerFrom(depth, std::move(nest)));
  Append(block, for_each_sum(outer.target->buffer->IsLocal()
                                 ? Block{Accumulate(outer.combine, outer.target, sum)}
                                 : Keep(outer, Cast(sum, outer.target.dtype()))));
  return block;
}

Block ManualLowering::Stage(const Buffer* tensor, size_t depth, ManualNest& nest) {
  const hlir::Stage* stage = kernel_.Find(tensor);
  if (!stage) return {};
  const Definition& source = *stage->definition;
  Indices inside = Sharers();
  for (const Loop& loop : std::span(nest.loops).subspan(depth + 1)) inside.push_back(loop.var);
  const Region region = RegionRead(nest.statement.value, tensor, inside);
  const Buffer* part = NewStaged(*tensor, region.sizes);
  nest.statement.value = ReplaceLoads(nest.statement.value, [&](Expr load) {
    if (load->buffer != tensor) return Expr();
    Indices indices = load.indices();
    for (size_t i = 0; i < indices.size(); ++i) indices[i] = indices[i] - region.starts[i];
    return ir::Load(part, indices, load.guard());
  });

  Indices vars;
  Indices point;
  for (size_t i = 0; i < source.rank(); ++i)
    point.push_back(region.starts[i] + vars.emplace_back(context_.NewVar(region.counts[i])));
  for (const Index extent : source.reduce_extents) point.push_back(context_.NewVar(extent));
  const Expr value = Substitute(source.body, source.Axes(), point);
  if (!source.IsReduction()) return Fill(vars, *part, {Store(ir::Load(part, vars), value)});
  const Buffer* total = context_.NewBuffer("sum", AccumulatorType(source), {}, ir::Scope::kThread);
  const Expr sum = ir::Load(total, {});
  return Fill(vars, *part,
              {Declare(total),
               Store(sum, FromBits(context_, sum.dtype(), IdentityOf(source.combine, sum.dtype()))),
               Nest(std::span(point).subspan(source.rank()), ir::Carries::kAccumulation,
                    {Accumulate(source.combine, sum, value)})[0],
               Store(ir::Load(part, vars), Cast(sum, part->dtype))});
}

// Stores one finished element, and those of the maps that follow it.
Block ManualLowering::Keep(const ir::Stmt& statement, Expr value) const {
  const Indices point = statement.target.indices();
  return StoreAndFollow(std::span(kernel_.stages).subspan(&scheduled_ - kernel_.stages.data()),
                        {&point, 1}, value);
}

Block ManualLowering::Unrolled(const Loop& loop, const Block& body) {
  Block copies;
  for (int64_t i = 0; i < MostTrips(loop.var).range().max; ++i) {
    copies.push_back(
        If(IsLess(*loop.var.node()->context, i, loop.var.extent()), Substitute(body, loop.var, i)));
  }
  return Prune(std::move(copies));
}

}  // namespace tenfuse::hlir
