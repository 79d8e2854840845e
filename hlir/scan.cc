#include "hlir/scan.h"

#include <array>

namespace tenfuse::hlir {

using ir::Block;
using ir::Carries;
using ir::Stmt;

ScanLoops::ScanLoops(const Kernel& kernel)
    : context_(kernel.context()), combine_(kernel.stages[0].definition->combine) {
  const Definition& definition = *kernel.stages[0].definition;
  const Scan scan = definition.scan.value_or(Scan{});
  const DType dtype = definition.buffer->dtype;
  reverse_ = scan.reverse;
  carried_ = (combine_ == Op::kAdd || combine_ == Op::kLogAddExp) && dtype == DType::kFloat32
                 ? DType::kFloat64
                 : dtype;
  const std::span<const Index> shape = definition.buffer->shape;
  row_ = context_.NewVar(ir::Product(shape.first(scan.axis)));
  place_ = context_.NewVar(shape[scan.axis]);
  column_ = context_.NewVar(ir::Product(shape.subspan(scan.axis + 1)));
  Indices point = Delinearize(row_, shape.first(scan.axis));
  point.push_back(place_);
  for (const Index index : Delinearize(column_, shape.subspan(scan.axis + 1)))
    point.push_back(index);

  running_ = FlatLoad(context_.NewBuffer("running", dtype, {}, ir::Scope::kThread), 0);
  term_ = ir::FlattenAccesses(
              {Store(running_, Substitute(definition.body, definition.Axes(), point))})[0]
              .value;
  stores_ = FlattenAccesses(StoreAndFollow(kernel.stages, {&point, 1}, running_));
}

void ScanLoops::CutInto(Index chunks) {
  chunks_ = chunks;
  totals_ =
      chunks == 1 ? nullptr : context_.NewBuffer("totals", carried_, {rows() * chunks * columns()});
}

ScanLoops::Span ScanLoops::SpanOf(Index chunk) const {
  if (!totals_) return {0, length()};
  constexpr int64_t kUnit = 128;
  const Index size = CeilDiv(length(), chunks_ * kUnit) * kUnit;
  const Index count = Clamp(length() - chunk * size, 0, size);
  return {reverse_ ? length() - chunk * size - count : chunk * size, count};
}

Expr ScanLoops::Total(Index row, Index chunk, Index column) const {
  return FlatLoad(totals_, (row * chunks_ + chunk) * columns() + column);
}

Expr ScanLoops::Term(Index row, Index place, Index column) const {
  return Substitute(term_, std::array{row_, place_, column_}, std::array{row, place, column});
}

Block ScanLoops::Stores(Index row, Index place, Index column, Expr running) const {
  ir::Rewriter rewrite;
  rewrite.Replace(row_, row);
  rewrite.Replace(place_, place);
  rewrite.Replace(column_, column);
  rewrite.Replace(running_, running);
  return Rewrite(stores_, rewrite);
}

// Every lane holds a copy of the carry, so that nothing leaves the vector.
class ScanLoops::Row {
 public:
  Row(const ScanLoops& scan, Pass pass, Index row, const Lanes& lanes)
      : scan_(scan), pass_(pass), row_(row), lanes_(lanes) {}

  Block Run(Index chunk) {
    Block block;
    carry_ = NewLocal(block, "carry", scan_.carried_);
    if (scan_.totals_ && pass_ == Pass::kResults) {
      const Index trip = scan_.context_.NewVar(CeilDiv(chunk, lanes_.width));
      const Index first = trip * lanes_.width;
      block.push_back(For(trip, Carries::kUnknown,
                          Gather(Min(lanes_.width, chunk - first),
                                 [&](Index lane) { return scan_.Total(row_, first + lane, 0); })));
      Append(block, CombineLanes());
    }
    const auto [begin, count] = scan_.SpanOf(chunk);
    Index done = 0;
    for (const int vectors : {lanes_.unroll, 1}) {
      const Index width = lanes_.width * vectors;
      const Index trip = scan_.context_.NewVar((count - done) / width);
      const Index first =
          scan_.reverse_ ? begin + count - done - (trip + 1) * width : begin + done + trip * width;
      block.push_back(For(trip, Carries::kUnknown, Take(first, vectors, lanes_.width)));
      done = count - count % width;
      if (vectors == 1) break;
    }
    const Index rest = count % lanes_.width;
    block.push_back(
        If(IsLess(scan_.context_, 0, rest), Take(scan_.reverse_ ? begin : begin + done, 1, rest)));
    if (pass_ == Pass::kTotals) {
      Append(block, CombineLanes());
      Append(block, lanes_.each(1, [&](Index lane) {
        return Block{Store(scan_.Total(row_, chunk + lane, 0), At(carry_, lane))};
      }));
    }
    return Prune(std::move(block));
  }

 private:
  Expr At(const Buffer* local, Index lane) const {
    return FlatLoad(local, lanes_.share_locals ? lane : 0);
  }
  Expr Both(Expr earlier, Expr later) const { return Combine(scan_.combine_, earlier, later); }

  const Buffer* NewLocal(Block& block, const std::string& name, DType dtype) const {
    const Buffer* local = scan_.context_.NewBuffer(
        name, dtype, {lanes_.share_locals ? lanes_.width : 1}, ir::Scope::kThread);
    block.push_back(Declare(local));
    Append(block, lanes_.each(lanes_.width, [&](Index lane) {
      return Block{Store(At(local, lane), scan_.Start(dtype))};
    }));
    return local;
  }

  Expr Prefix(Expr value, Index lane) const {
    for (int distance = 1; distance < lanes_.most; distance *= 2) {
      const Index last = lanes_.width - 1;
      const Index source = scan_.reverse_ ? Min(lane + distance, last) : Max(lane - distance, 0);
      const Expr exists =
          NonNegative(scan_.context_, (scan_.reverse_ ? last - lane : lane) - distance);
      value = Select(exists, Both(Shuffle(value, source), value), value);
    }
    return value;
  }
  Expr Whole(Expr prefix) const { return Shuffle(prefix, scan_.reverse_ ? 0 : lanes_.width - 1); }

  // Each lane keeps a total of its own, until CombineLanes.
  Block Gather(Index count, const std::function<Expr(Index)>& term) const {
    return lanes_.each(count, [&](Index lane) {
      return Block{
          Store(At(carry_, lane), Both(At(carry_, lane), Cast(term(lane), scan_.carried_)))};
    });
  }
  Block CombineLanes() const {
    return lanes_.each(lanes_.width, [&](Index lane) {
      return Block{Store(At(carry_, lane), Whole(Prefix(At(carry_, lane), lane)))};
    });
  }

  // Whole vectors from `first` on, or one with `count` lanes. All loads come before the first use.
  Block Take(Index first, int vectors, Index count) const {
    const DType dtype = scan_.term_.dtype();
    Block loads;
    Block work;
    for (int k = 0; k < vectors; ++k) {
      const Index start = first + lanes_.width * (scan_.reverse_ ? vectors - 1 - k : k);
      const auto term = [&](Index lane) { return scan_.Term(row_, start + lane, 0); };
      if (pass_ == Pass::kTotals) {
        Append(loads, Gather(count, term));
        continue;
      }
      const Buffer* terms = NewLocal(loads, "term", dtype);
      const Buffer* results = NewLocal(work, "result", dtype);
      Append(loads, lanes_.each(count, [&](Index lane) {
        return Block{Store(At(terms, lane), term(lane))};
      }));
      Append(work, lanes_.each(lanes_.width, [&](Index lane) {
        const Expr prefix = Prefix(At(terms, lane), lane);
        const Expr carry = At(carry_, lane);
        return Block{Store(At(results, lane), Both(Cast(carry, dtype), prefix)),
                     Store(carry, Both(carry, Cast(Whole(prefix), carry.dtype())))};
      }));
      Append(work, lanes_.each(count, [&](Index lane) {
        return scan_.Stores(row_, start + lane, 0, At(results, lane));
      }));
    }
    Append(loads, std::move(work));
    return loads;
  }

  const ScanLoops& scan_;
  Pass pass_;
  Index row_;
  const Lanes& lanes_;
  const Buffer* carry_ = nullptr;
};

Block ScanLoops::AlongRow(Pass pass, Index row, Index chunk, const Lanes& lanes) const {
  return Row(*this, pass, row, lanes).Run(chunk);
}

Block ScanLoops::DownColumns(Pass pass, Index row, Index chunk, Index first, Index count,
                             int64_t most, const std::function<Block(const Stmt&)>& across) const {
  const Buffer* carries = context_.NewBuffer("carry", carried_, {most}, ir::Scope::kThread);
  const Index offset = context_.NewVar(count);
  const Index column = first + offset;
  const Expr carry = FlatLoad(carries, offset);
  const auto each = [&](Block body) {
    return across(For(offset, Carries::kNothing, std::move(body)));
  };
  const auto take = [&](Expr term) {
    return Store(carry, Combine(combine_, carry, Cast(term, carried_)));
  };

  Block block = {Declare(carries)};
  Append(block, each({Store(carry, Start(carried_))}));
  if (totals_ && pass == Pass::kResults) {
    const Index earlier = context_.NewVar(chunk);
    block.push_back(For(earlier, Carries::kUnknown, each({take(Total(row, earlier, column))})));
  }
  const Span span = SpanOf(chunk);
  const Index step = context_.NewVar(span.count);
  const Index place = reverse_ ? span.begin + span.count - 1 - step : span.begin + step;
  Block body = {take(Term(row, place, column))};
  if (pass == Pass::kResults) Append(body, Stores(row, place, column, Cast(carry, term_.dtype())));
  block.push_back(For(step, Carries::kUnknown, each(std::move(body))));
  if (pass == Pass::kTotals) Append(block, each({Store(Total(row, chunk, column), carry)}));
  return block;
}

Schedule ScanSchedule(ScanLoops& scan, Index chunks, const std::string& summary,
                      const std::function<Step(ScanLoops::Pass)>& step) {
  Schedule variants;
  if (chunks.range().min <= 1)
    variants.push_back({1 - chunks, {step(ScanLoops::Pass::kResults)}, {}, summary});
  if (chunks.range().max <= 1) return variants;
  scan.CutInto(chunks);
  variants.push_back({0,
                      {step(ScanLoops::Pass::kTotals), step(ScanLoops::Pass::kResults)},
                      {scan.totals()},
                      "totals of chunks, then " + summary});
  return variants;
}

}  // namespace tenfuse::hlir
