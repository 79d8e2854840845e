#include "hlir/gpu/tiles.h"

#include <numeric>

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Stmt;

Stmt Unrolled(Index var, Block body) {
  return MappedFor(ir::Mapping::kUnrolled, var, std::move(body));
}

}  // namespace

// What brings the factors of one step to the threads.
struct BlockTile::Phases {
  Block fetch;  // From global memory to registers.
  Block share;  // From there to shared memory.
  Block read;   // One term's elements, from there to the threads that multiply them.
};

int64_t SumsToCover(const Indices& axes, int64_t most) {
  return std::clamp<int64_t>(CeilDiv(PointsOf(axes), BlockTile::kSide).range().max, 1, most);
}

BlockTile::BlockTile(const Grid& grid, int64_t rows, int64_t columns, Block& declarations)
    : grid_(grid),
      context_(*grid.x().node()->context),
      i_(context_.NewVar(rows)),
      j_(context_.NewVar(columns)),
      declarations_(declarations) {}

BlockTile BlockTile::WithColumns(int64_t columns) const {
  BlockTile other = *this;
  other.j_ = context_.NewVar(columns);
  return other;
}

const Buffer* BlockTile::NewLocal(const std::string& name, DType dtype, Index size,
                                  ir::Scope scope) const {
  return declarations_.emplace_back(Declare(context_.NewBuffer(name, dtype, {size}, scope))).buffer;
}

Expr BlockTile::NewSums(const std::string& name, DType dtype) const {
  return FlatLoad(NewLocal(name, dtype, i_.extent() * j_.extent(), ir::Scope::kThread),
                  i_ * j_.extent() + j_);
}

Expr BlockTile::NewRows(const std::string& name, DType dtype) const {
  return FlatLoad(NewLocal(name, dtype, i_.extent(), ir::Scope::kThread), i_);
}

Stmt BlockTile::EachRow(Block body) const { return Unrolled(i_, std::move(body)); }
Stmt BlockTile::EachSum(Block body) const { return EachRow({Unrolled(j_, std::move(body))}); }

Indices BlockTile::PointAt(Index place, const Indices& axes, int64_t unit) {
  const Index points = PointsOf(axes);
  return Delinearize(points % unit == 0 ? place : Min(place, points - 1), ExtentsOf(axes));
}

Expr BlockTile::IsWithin(Index place, const Indices& axes, int64_t unit) const {
  return PointsOf(axes) % unit == 0 ? True(context_) : IsLess(context_, place, PointsOf(axes));
}

// Returns the factor's element for the sum at hand. A thread's elements lie kSide apart in the
// tile, but side by side in shared memory, where they move in packs.
Expr BlockTile::Stage(const Contraction& product, bool left, const Origin& origin, Index step,
                      Index term, Phases& phases) const {
  const Expr factor = left ? product.left : product.right;
  const Indices& axes = left ? product.rows : product.columns;
  const Index own = left ? i_ : j_;
  const int64_t count = own.extent().constant();
  const DType dtype = factor.dtype();
  const int lanes = static_cast<int>(std::gcd<int64_t>(count, kPackBytes / ByteSize(dtype)));
  const bool along_terms = IsContiguousAlong(factor, product.terms);
  const Index place = along_terms ? grid_.y() : grid_.x();
  const Index within = along_terms ? grid_.x() : grid_.y();

  ir::Rewriter put;
  put.Replace(product.batch, origin.batch);
  put.Replace(axes, PointAt((left ? origin.row : origin.column) + own * kSide + place, axes,
                            count * kSide));
  put.Replace(product.terms, PointAt(step * kSide + within, product.terms, kSide));
  // Terms past the end are zeros on both sides.
  const Expr value =
      Select(IsWithin(step * kSide + within, product.terms, kSide), put(factor), Like(factor, 0));
  const Buffer* fetched = NewLocal("fetched", dtype, count, ir::Scope::kThread);
  phases.fetch.push_back(Unrolled(own, {Store(FlatLoad(fetched, own), value)}));

  // A warp's stores hit all the banks.
  const int64_t pitch = count * kSide + (along_terms ? (lanes == 1 ? 2 : lanes) : 0);
  const Buffer* shared = NewLocal("tile", dtype, kSide * pitch, ir::Scope::kBlock);
  const Buffer* operands = NewLocal("operands", dtype, count, ir::Scope::kThread);
  const Index pack = context_.NewVar(count / lanes);
  const Index lane = context_.NewVar(lanes);
  const auto in_packs = [&](Expr to, Expr from) {
    return Unrolled(pack, {VectorFor(lane, lanes, {Store(to, from)})});
  };
  const auto in_shared = [&](Index line, Index thread) {
    return FlatLoad(shared, line * pitch + (pack * kSide + thread) * lanes + lane);
  };
  phases.share.push_back(
      in_packs(in_shared(within, place), FlatLoad(fetched, pack * lanes + lane)));
  phases.read.push_back(in_packs(FlatLoad(operands, pack * lanes + lane),
                                 in_shared(term, left ? grid_.y() : grid_.x())));
  return FlatLoad(operands, own);
}

// Each trip fetches one step's terms, which are on their way while it multiplies the last step's.
Block BlockTile::Multiply(const Contraction& product, const Origin& origin, Index first,
                          Index steps, Expr sum) const {
  const Index trip = context_.NewVar(steps + 1);
  const Index term = context_.NewVar(kSide);
  Phases phases;
  const Expr left = Stage(product, true, origin, first + trip, term, phases);
  const Expr right = Stage(product, false, origin, first + trip, term, phases);
  phases.read.push_back(EachSum({Accumulate(Op::kAdd, sum, left * right)}));
  phases.share.push_back(ir::Barrier());
  const Expr has_next = IsLess(context_, trip, steps);
  return {
      EachSum({Store(sum, Like(sum, 0))}),
      For(trip, ir::Carries::kUnknown,
          {If(has_next, std::move(phases.fetch)),
           If(IsLess(context_, 0, trip), {Unrolled(term, std::move(phases.read)), ir::Barrier()}),
           If(has_next, std::move(phases.share))})};
}

Stmt BlockTile::Finish(const Kernel& kernel, const Contraction& product, const Origin& origin,
                       Expr sum, const std::function<Expr(Expr)>& earlier) const {
  const Index row = origin.row + Row();
  const Index column = origin.column + Column();
  const Contraction::Point at{origin.batch, Delinearize(row, ExtentsOf(product.rows)),
                              Delinearize(column, ExtentsOf(product.columns))};
  return EachSum(
      {If(IsWithin(row, product.rows, height()) & IsWithin(column, product.columns, width()),
          EpilogueAt(kernel, product, at, sum, earlier))});
}

}  // namespace tenfuse::hlir
