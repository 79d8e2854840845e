// A block takes a tile of queries through the keys, once for each reduction that a later stage has
// to wait for. It computes the scores again in each pass, and so stores none.
#include <fmt/core.h>

#include "hlir/gpu/products.h"
#include "hlir/gpu/tiles.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;

constexpr int64_t kSide = BlockTile::kSide;
constexpr int64_t kMostKeys = 1 << 16;  // Their tiles' results are added in the result's dtype.

// For each stage before the second product, the first pass that can use it. Nothing unless each
// stage has the keys as its only inner axis, or has none, and reads no other key than its own.
std::optional<std::vector<int>> PassesOf(const Kernel& kernel, size_t last, Index keys) {
  std::vector<int> passes;
  for (const Stage& stage : kernel.stages) {
    const Definition& definition = *stage.definition;
    const size_t number = &stage - kernel.stages.data();
    Indices inner = definition.Axes();
    std::erase_if(inner, [&](Index axis) { return std::ranges::contains(stage.outer, axis.id()); });
    if (number == last) inner.erase(inner.begin(), inner.end() - 1);
    if (number > last) inner.clear();
    if (number > 0 && (inner.size() > 1 || (!inner.empty() && inner[0].extent() != keys)))
      return {};
    if (number < last && (stage.stored || (number > 0 && definition.contracts))) return {};
    int pass = 0;
    for (const Expr load : definition.Loads()) {
      const Stage* writer = kernel.Find(load->buffer);
      if (!writer || writer >= &kernel.stages[last]) continue;
      const Indices at = load.indices();
      for (size_t place = 0; place < at.size(); ++place) {
        if (!std::ranges::contains(writer->outer, place) && Indices{at[place]} != inner) return {};
      }
      pass = std::max(pass, passes[writer - kernel.stages.data()]);
    }
    const bool reduces = number > 0 && number < last && definition.IsReduction();
    if (reduces && definition.rank() != stage.outer.size()) return {};
    passes.push_back(pass + reduces);
  }
  return passes;
}

class AttentionScheduler {
 public:
  AttentionScheduler(const Kernel& kernel, std::array<Contraction, 2> products,
                     std::vector<int> passes, const Assumptions& assumptions)
      : kernel_(kernel),
        context_(kernel.context()),
        last_(LastContraction(kernel).value_or(0)),
        scores_(std::move(products[0])),
        result_(std::move(products[1])),
        passes_(std::move(passes)),
        sums_(kPackBytes / ByteSize(scores_.left.dtype())),
        depth_(SumsToCover(result_.columns, sums_)),
        counts_{PointsOf(result_.batch), CeilDiv(PointsOf(result_.rows), sums_ * kSide),
                CeilDiv(PointsOf(result_.columns), depth_ * kSide)},
        grid_(context_, ir::Product(counts_), MostBlocks(ir::Product(counts_), assumptions), kSide,
              kSide),
        by_keys_(grid_, sums_, sums_, declarations_),
        by_depth_(by_keys_.WithColumns(depth_)),
        key_tile_(context_.NewVar(CeilDiv(PointsOf(scores_.columns), by_keys_.width()))),
        score_(by_keys_.NewSums("scores", scores_.left.dtype())) {
    const Indices at = Delinearize(grid_.task(), counts_);
    origin_ = {Delinearize(at[0], ExtentsOf(result_.batch)), at[1] * by_depth_.height(),
               at[2] * by_depth_.width()};
    scoring_ = by_keys_.Multiply(scores_, {origin_.batch, origin_.row, FirstKey()}, 0,
                                 CeilDiv(PointsOf(scores_.terms), kSide), score_);
  }

  Launch Run() {
    const Expr total = by_depth_.NewSums("totals", result_.left.dtype());
    Block work = {by_depth_.EachSum({Store(total, Like(total, 0))})};
    const int count = std::max(passes_[last_] + 1, *std::max_element(&passes_[0], &passes_[last_]));
    for (int pass = 0; pass < count; ++pass) Append(work, Pass(pass, total));
    work.push_back(by_depth_.Finish(kernel_, result_, origin_, total, [&](Expr load) {
      const Stage* writer = kernel_.Find(load->buffer);
      return writer ? ValueOf(*writer) : Expr();
    }));
    Append(declarations_, FlattenAccesses(GuardAfterChecks(work)));
    return {grid_.Launch(declarations_),
            fmt::format("attention in {0} x {0} tiles, in {1} passes over the keys",
                        by_keys_.width(), count)};
  }

 private:
  Index FirstKey() const { return key_tile_ * by_keys_.width(); }

  // An expression of the stage's axes, at the row and the key at hand.
  Expr AtHand(const Stage& stage, Expr e) {
    ir::Rewriter outer;
    outer.Replace(result_.batch, origin_.batch);
    outer.Replace(result_.rows, BlockTile::PointAt(origin_.row + by_keys_.Row(), result_.rows,
                                                   by_keys_.height()));
    const Indices axes = stage.definition->Axes();
    Indices point(axes.size(), BlockTile::PointAt(FirstKey() + by_keys_.Column(), scores_.columns,
                                                  by_keys_.width())[0]);
    const Stage& result = kernel_.stages[last_];
    for (size_t axis = 0; axis < stage.outer.size(); ++axis)
      point[stage.outer[axis]] = outer(result.definition->Axes()[result.outer[axis]]);
    return ReplaceLoads(Substitute(e, axes, point), [&](Expr load) {
      const Stage* writer = kernel_.Find(load->buffer);
      return writer ? ValueOf(*writer) : Expr();
    });
  }

  Expr ValueOf(const Stage& stage) {
    if (&stage == kernel_.stages.data()) return score_;
    if (!values_.contains(&stage)) values_[&stage] = AtHand(stage, stage.definition->body);
    return values_[&stage];
  }

  Block Pass(int pass, Expr total) {
    Block starts;
    Block ends;
    Block each_tile = scoring_;
    Block before;
    Block each_score;
    Block after;
    const Expr is_key =
        by_keys_.IsWithin(FirstKey() + by_keys_.Column(), scores_.columns, by_keys_.width());
    for (size_t i = 1; i < last_; ++i) {
      const Definition& reduction = *kernel_.stages[i].definition;
      if (!reduction.IsReduction() || passes_[i] != pass + 1) continue;
      const Op combine = reduction.combine;
      const auto identity = [&](Expr like) {
        return FromBits(context_, like.dtype(), IdentityOf(combine, like.dtype()));
      };
      const Expr whole = by_keys_.NewRows(reduction.buffer->name, AccumulatorType(reduction));
      const Expr part = by_keys_.NewRows("part", reduction.body.dtype());
      starts.push_back(Store(whole, identity(whole)));
      before.push_back(Store(part, identity(part)));
      each_score.push_back(
          Accumulate(combine, part,
                     Select(is_key, AtHand(kernel_.stages[i], reduction.body), identity(part))));
      after.push_back(Accumulate(combine, whole, part));
      ends.push_back(CombineAcross(grid_.x(), combine, whole));
      values_[&kernel_.stages[i]] = Cast(whole, reduction.buffer->dtype);
    }
    const Block weighing = pass == passes_[last_] ? Weigh(each_score, total) : Block();
    Append(each_tile,
           {by_keys_.EachRow(before), by_keys_.EachSum(each_score), by_keys_.EachRow(after)});
    Append(each_tile, weighing);
    return {by_keys_.EachRow(starts), For(key_tile_, ir::Carries::kUnknown, std::move(each_tile)),
            by_keys_.EachRow(ends)};
  }

  // The second product, over one tile of keys. Its left factor comes through shared memory.
  Block Weigh(Block& each_score, Expr total) {
    const int64_t pitch = by_keys_.width() + kSide;
    const Buffer* weights =
        by_keys_.NewLocal("weights", total.dtype(), by_keys_.height() * pitch, ir::Scope::kBlock);
    each_score.push_back(Store(FlatLoad(weights, by_keys_.Row() * pitch + by_keys_.Column()),
                               AtHand(kernel_.stages[last_], result_.left)));
    Contraction product = result_;
    product.rows = {context_.NewVar(by_keys_.height())};
    product.left = FlatLoad(weights, product.rows[0] * pitch + product.terms[0] - FirstKey());
    const Expr sum = by_depth_.NewSums("sums", total.dtype());
    const Index steps = CeilDiv(PointsOf(product.terms), kSide);
    Block block = {ir::Barrier()};
    Append(block, by_depth_.Multiply(product, {origin_.batch, 0, origin_.column}, key_tile_ * sums_,
                                     Min(steps - key_tile_ * sums_, sums_), sum));
    block.push_back(by_depth_.EachSum({Accumulate(Op::kAdd, total, sum)}));
    return block;
  }

  const Kernel& kernel_;
  ir::Context& context_;
  size_t last_;
  Contraction scores_;
  Contraction result_;
  std::vector<int> passes_;
  int64_t sums_;    // Of a thread, along the queries and along the keys.
  int64_t depth_;   // The same along the result's columns.
  Indices counts_;  // Of tiles along the result's batch, rows and columns.
  Grid grid_;
  Block declarations_;
  BlockTile by_keys_;
  BlockTile by_depth_;
  Index key_tile_;
  Expr score_;
  BlockTile::Origin origin_;
  Block scoring_;  // Computes the scores of one tile of keys.
  std::unordered_map<const Stage*, Expr> values_;
};

}  // namespace

std::optional<Launch> ScheduleAttention(const Kernel& kernel, Assumptions& assumptions) {
  std::array<Contraction, 2> products = AttentionProducts(kernel);
  const auto& [scores, result] = products;
  if (scores.columns.size() != 1 || result.terms.size() != 1 ||
      scores.left.dtype() != result.left.dtype())
    return {};
  const Index keys = scores.columns[0].extent();
  auto passes = PassesOf(kernel, LastContraction(kernel).value_or(0), keys);
  if (!passes || !assumptions.IsAtMost(kSide, PointsOf(result.rows)) ||
      !assumptions.IsAtMost(keys, kMostKeys) ||
      !assumptions.IsAtMost(PointsOf(scores.terms), kTermsPerRun))
    return {};
  return AttentionScheduler(kernel, std::move(products), std::move(*passes), assumptions).Run();
}

}  // namespace tenfuse::hlir
