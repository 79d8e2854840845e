#pragma once

#include "hlir/contraction.h"
#include "hlir/gpu/grid.h"

namespace tenfuse::hlir {

// A square block of threads works on a tile of a product. Both factors pass through shared memory,
// a few terms at a time, and each thread keeps a rectangle of sums in registers.
class BlockTile {
 public:
  static constexpr int64_t kSide = 16;  // Of the block, and the terms of one step.

  // Where a tile lies in a product.
  struct Origin {
    Indices batch;
    Index row;
    Index column;
  };

  // A thread has `rows` by `columns` sums. The locals are declared in `declarations`.
  BlockTile(const Grid& grid, int64_t rows, int64_t columns, ir::Block& declarations);
  // The same rows.
  BlockTile WithColumns(int64_t columns) const;

  // The place in the tile of the sum at hand. Neighbouring threads have neighbouring columns.
  Index Row() const { return i_ * kSide + grid_.y(); }
  Index Column() const { return j_ * kSide + grid_.x(); }
  int64_t height() const { return i_.extent().constant() * kSide; }
  int64_t width() const { return j_.extent().constant() * kSide; }

  const Buffer* NewLocal(const std::string& name, DType dtype, Index size, ir::Scope scope) const;
  // Each gives the element at hand of a new array, which has one for each sum or each row.
  Expr NewSums(const std::string& name, DType dtype) const;
  Expr NewRows(const std::string& name, DType dtype) const;
  ir::Stmt EachRow(ir::Block body) const;
  ir::Stmt EachSum(ir::Block body) const;

  // Sets `sum` from the terms of `steps` steps, starting with step `first`.
  ir::Block Multiply(const Contraction& product, const Origin& origin, Index first, Index steps,
                     Expr sum) const;
  // Runs the kernel's epilogue on the sums that lie inside the product.
  ir::Stmt Finish(const Kernel& kernel, const Contraction& product, const Origin& origin, Expr sum,
                  const std::function<Expr(Expr)>& earlier = {}) const;

  // The axes at a place. One past the edge, in a tile of this `unit`, repeats the last.
  static Indices PointAt(Index place, const Indices& axes, int64_t unit);
  Expr IsWithin(Index place, const Indices& axes, int64_t unit) const;

 private:
  struct Phases;
  Expr Stage(const Contraction& product, bool left, const Origin& origin, Index step, Index term,
             Phases& phases) const;

  const Grid& grid_;
  ir::Context& context_;
  Index i_;
  Index j_;
  ir::Block& declarations_;
};

// Enough sums along one side of a thread's rectangle for a tile to cover the axes, up to `most`.
int64_t SumsToCover(const Indices& axes, int64_t most);

}  // namespace tenfuse::hlir
