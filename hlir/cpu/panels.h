#pragma once

#include "hlir/contraction.h"
#include "hlir/cpu/schedule.h"
#include "hlir/cpu/tiling.h"

namespace tenfuse::hlir {

// The order in which tiles read a contraction's right factor: for each panel of `width` columns,
// for each block of terms, for each term, the columns.
class PanelLayout {
 public:
  // Some panels, from element `base` of a buffer.
  struct Panels {
    const Buffer* buffer;
    Index base;
    Index count;
    Index columns = 0;  // Of the factor, from the first of these panels on.
  };

  // Narrow floats stay narrow in panels that are `kept`.
  PanelLayout(Contraction product, int vector_bytes, bool kept);

  // Its terms are in the order of `blocks`: the plain ones, and then those of windows.
  const Contraction& product() const { return product_; }
  size_t plain_terms() const { return plain_terms_; }
  const Tiling& blocks() const { return blocks_; }
  DType dtype() const { return element_.dtype(); }
  int64_t width() const { return width_; }
  Index block_size() const { return ir::Product(blocks_.sizes); }
  Index panel_count() const { return CeilDiv(PointsOf(product_.columns), width_); }
  Index panel_size() const { return blocks_.count() * block_size() * width_; }

  // The widths of the narrower tiles that may do for the last panel, in rising order.
  std::vector<int64_t> NarrowTiles() const;

  // In the second-level cache, all of it. Then the left factor and the result set the pace.
  bool StaysInCache() const;

  // A block's terms from the outermost loop in, and the place of one in the block.
  Indices InLoopOrder(Indices terms) const;
  Index PlaceInBlock(const Indices& terms) const;

  ir::Block Pack(const Panels& to, Index first_panel, const Indices& batch) const;
  // All of a factor that reads only constants.
  Packing PackOnce() const;

 private:
  void FindWayBack(Packing& packing) const;

  Contraction product_;
  int vector_bytes_;
  Expr element_;
  int64_t width_;
  size_t plain_terms_;
  Tiling blocks_;
};

}  // namespace tenfuse::hlir
