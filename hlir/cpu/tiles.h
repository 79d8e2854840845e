#pragma once

#include "hlir/cpu/panels.h"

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
    // Fetches what the epilogue will access at this row and column of the chunk.
    std::function<ir::Block(Index row, Index column)> prefetch;
  };

  // `batch` is the point on the batch axes.
  Tiles(PanelLayout layout, const Indices& batch, int vector_bytes);

  const PanelLayout& layout() const { return layout_; }
  const Contraction& product() const { return product_; }
  // Of a chunk's rows. A flat axis is taken apart.
  Indices RowPoint(const Indices& rows) const;

  // Fills `sums`, whose rows and columns are padded to whole tiles.
  ir::Block Multiply(const Chunk& chunk, const PanelLayout::Panels& right,
                     const Buffer* sums) const;

 private:
  // Where the tiles read the left factor: at starts[row] + offset.
  struct Left {
    const Buffer* buffer;
    Index row_start;
    Index offset;
    ir::Block fill;
    Index pitch;  // From row to row in memory, or 0.
  };
  struct Pass;
  // What a tile prefetches as it goes.
  enum class Ahead : uint8_t { kNothing, kLeft, kRight };

  std::optional<Left> InPlace(const Chunk& chunk, Index row, const Indices& terms,
                              const Box& block) const;
  Left Staged(const Chunk& chunk, Index row, const Indices& terms, const Box& block) const;

  ir::Block Tile(const Pass& pass, Index strip, int64_t height, int64_t width, Ahead ahead) const;
  Expr StreamsLeft(const Left& left) const;
  ir::Block WholeStrip(const Pass& pass, Index strip, Index columns) const;
  ir::Block InBlocks(Index block, ir::Block body, const Buffer* sums) const;
  ir::Block Prefetches(const Chunk& chunk, const Pass& pass, Index strip, Index panel,
                       Index block) const;

  PanelLayout layout_;
  Contraction product_;
  ir::Context& context_;
  int vector_bytes_;
};

}  // namespace tenfuse::hlir
