#pragma once

#include "hlir/contraction.h"
#include "hlir/cpu/tiling.h"
#include "ir/stmt.h"

namespace tenfuse::hlir {

// The loops of one contraction. A tile of the result stays in registers while it takes in a block
// of terms: a few rows of the left factor, one element at a time, times a packed panel of the
// right.
class Tiles {
 public:
  static constexpr int64_t kHeight = 6;

  // The rows that are multiplied together. They are one flat axis unless there are windows.
  struct Chunk {
    Box rows;
    Indices sizes;  // Of the largest chunk.
    // Turns reads of the kernel's own stages, at this row of the chunk, into reads of scratch.
    std::function<Expr(Expr, Index row)> localize;
  };
  // Some columns of the right factor, from element `base` of a buffer: for each panel, for each
  // term, `width` columns.
  struct Panels {
    const Buffer* buffer;
    Index base;
    Index count;
  };

  // `batch` is the point on the batch axes. Narrow floats stay narrow in panels that are `kept`.
  Tiles(Contraction product, const Indices& batch, int vector_bytes, bool kept);

  const Contraction& product() const { return product_; }
  int64_t width() const { return width_; }
  Index panel_count() const { return CeilDiv(PointsOf(product_.columns), width_); }
  Index panel_size() const { return terms_.count() * block_size_ * width_; }
  DType panel_dtype() const { return packed_.dtype(); }
  // Of a chunk's rows. A flat axis is taken apart.
  Indices RowPoint(const Indices& rows) const;

  ir::Block Pack(const Panels& to, Index first_panel, const Indices& batch) const;
  // Fills `sums`, whose rows and columns are padded to whole tiles.
  ir::Block Multiply(const Chunk& chunk, const Panels& right, const Buffer* sums) const;

 private:
  // Where the tiles read the left factor: at starts[row] + offset.
  struct Left {
    const Buffer* buffer;
    Index row_start;
    Index offset;
    ir::Block fill;
  };
  struct Pass;

  Index PlaceInBlock(const Indices& terms) const;
  ir::Block OverTerms(const Indices& terms, ir::Block body) const;
  std::optional<Left> InPlace(const Chunk& chunk, Index row, const Indices& terms,
                              const Box& block) const;
  Left Staged(const Chunk& chunk, Index row, const Indices& terms, const Box& block) const;
  
  ir::Block Tile(const Pass& pass, Index strip, int64_t height) const;
  ir::Block InBlocks(Index block, ir::Block body, const Buffer* sums) const;
  ir::Block Scheduled(const Indices& vars, const ir::Stmt& stmt) const;

  Contraction product_;
  ir::Context& context_;
  int vector_bytes_;
  Expr packed_;
  int64_t width_;
  size_t plain_terms_;  // The terms of windows come after these.
  Tiling terms_;
  Index block_size_;
};

}  // namespace tenfuse::hlir
