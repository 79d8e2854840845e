// A block takes a square tile of the result. Both factors pass through shared memory, a few terms
// at a time, and each thread keeps a smaller square of sums in registers.
#include "hlir/gpu/products.h"

#include <fmt/core.h>

#include <utility>

#include "ir/schedule.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Carries;
using ir::Stmt;

constexpr int64_t kSide = 16;  // Of a block's threads, and the terms of one step.
constexpr int64_t kSums = 4;   // Along each side of a thread's square.
constexpr int64_t kTile = kSide * kSums;
constexpr int64_t kStepsPerRun = 32;  // Longer float32 sums go on in float64.

Stmt Unrolled(Index var, Block body) {
  return MappedFor(ir::Mapping::kUnrolled, var, std::move(body));
}

class TileScheduler {
 public:
  TileScheduler(const Kernel& kernel, const Contraction& product, const Assumptions& assumptions)
      : kernel_(kernel),
        product_(product),
        context_(kernel.context()),
        counts_{PointsOf(product.batch), CeilDiv(PointsOf(product.rows), kTile),
                CeilDiv(PointsOf(product.columns), kTile)},
        grid_(context_, ir::Product(counts_), MostBlocks(ir::Product(counts_), assumptions), kSide,
              kSide),
        tile_(Delinearize(grid_.task(), counts_)),
        batch_(Delinearize(tile_[0], ExtentsOf(product.batch))),
        i_(context_.NewVar(kSums)),
        j_(context_.NewVar(kSums)) {}

  Launch Run() {
    const DType dtype = product_.left.dtype();
    const Index steps = CeilDiv(PointsOf(product_.terms), kSide);
    const Expr sum = NewSquare("sums", dtype);
    const auto run = [&](Index first, Index count) {
      const Index step = context_.NewVar(count);
      return Block{EachSum({Store(sum, Like(sum, 0))}),
                   For(step, Carries::kUnknown, Step(first + step, sum))};
    };
    Block work;
    Expr total = sum;
    if (dtype != DType::kFloat32 || steps.range().max <= kStepsPerRun) {
      work = run(0, steps);
    } else {
      const Expr wide = NewSquare("long_sums", DType::kFloat64);
      const Index number = context_.NewVar(CeilDiv(steps, kStepsPerRun));
      Block body = run(number * kStepsPerRun, Min(steps - number * kStepsPerRun, kStepsPerRun));
      body.push_back(EachSum({Accumulate(Op::kAdd, wide, sum)}));
      work = {EachSum({Store(wide, Like(wide, 0))}),
              For(number, Carries::kUnknown, std::move(body))};
      total = Cast(wide, dtype);
    }
    work.push_back(Epilogue(total));
    Append(declarations_, FlattenAccesses(GuardAfterChecks(work)));
    return {grid_.Launch(declarations_),
            fmt::format("product in {0} x {0} tiles of shared memory", kTile)};
  }

 private:
  const Buffer* NewLocal(const std::string& name, DType dtype, int64_t size, ir::Scope scope) {
    return declarations_.emplace_back(Declare(context_.NewBuffer(name, dtype, {size}, scope)))
        .buffer;
  }
  Expr NewSquare(const std::string& name, DType dtype) {
    return FlatLoad(NewLocal(name, dtype, kSums * kSums, ir::Scope::kThread), i_ * kSums + j_);
  }
  Stmt EachSum(Block body) const { return Unrolled(i_, {Unrolled(j_, std::move(body))}); }
  Index Row() const { return i_ * kSide + grid_.y(); }
  Index Column() const { return j_ * kSide + grid_.x(); }

  // Adds the loads of one factor's tile to `fills`, and returns the element at `read_at`. Past an
  // edge, a thread repeats the last element. Terms past the end are zeros on both sides.
  Expr Share(Expr factor, const Indices& axes, Index tile, Index step,
             std::pair<Index, Index> read_at, Block& fills) {
    const bool along_terms = IsContiguousAlong(factor, product_.terms);
    const int64_t pitch = kTile + (along_terms ? 2 : kSide);  // A warp's stores hit all the banks.
    const Buffer* shared = NewLocal("tile", factor.dtype(), kSide * pitch, ir::Scope::kBlock);
    const Index place = i_ * kSide + (along_terms ? grid_.y() : grid_.x());
    const Index within = along_terms ? grid_.x() : grid_.y();
    const Index term = step * kSide + within;
    const auto point = [](Index at, const Indices& on, int64_t unit) {
      return Delinearize(PointsOf(on) % unit == 0 ? at : Min(at, PointsOf(on) - 1), ExtentsOf(on));
    };
    ir::Rewriter put;
    put.Replace(product_.batch, batch_);
    put.Replace(axes, point(tile * kTile + place, axes, kTile));
    put.Replace(product_.terms, point(term, product_.terms, kSide));
    const Expr value = Select(IsWithin(term, product_.terms, kSide), put(factor), Like(factor, 0));
    fills.push_back(Unrolled(i_, {Store(FlatLoad(shared, within * pitch + place), value)}));
    return FlatLoad(shared, read_at.first * pitch + read_at.second);
  }

  Expr IsWithin(Index at, const Indices& axes, int64_t unit) const {
    return PointsOf(axes) % unit == 0 ? True(context_) : IsLess(context_, at, PointsOf(axes));
  }

  Block Step(Index step, Expr sum) {
    const Index term = context_.NewVar(kSide);
    Block body;
    const Expr left = Share(product_.left, product_.rows, tile_[1], step, {term, Row()}, body);
    const Expr right =
        Share(product_.right, product_.columns, tile_[2], step, {term, Column()}, body);
    Append(body,
           {ir::Barrier(), Unrolled(term, {EachSum({Accumulate(Op::kAdd, sum, left * right)})}),
            ir::Barrier()});
    return body;
  }

  Stmt Epilogue(Expr total) const {
    const Index row = tile_[1] * kTile + Row();
    const Index column = tile_[2] * kTile + Column();
    const Contraction::Point at{batch_, Delinearize(row, ExtentsOf(product_.rows)),
                                Delinearize(column, ExtentsOf(product_.columns))};
    return EachSum(
        {If(IsWithin(row, product_.rows, kTile) & IsWithin(column, product_.columns, kTile),
            EpilogueAt(kernel_, product_, at, total, [](Expr) { return Expr(); }))});
  }

  const Kernel& kernel_;
  const Contraction& product_;
  ir::Context& context_;
  Indices counts_;  // Of tiles along the batch, the rows and the columns.
  Grid grid_;
  Indices tile_;
  Indices batch_;
  Index i_;
  Index j_;
  Block declarations_;
};

}  // namespace

Index TilesMargin(const Contraction& product) {
  return Min(PointsOf(product.rows), PointsOf(product.columns)) - kSide;
}

Launch ScheduleTiles(const Kernel& kernel, const Contraction& product,
                     const Assumptions& assumptions) {
  return TileScheduler(kernel, product, assumptions).Run();
}

}  // namespace tenfuse::hlir
