#pragma once

#include "hlir/operator.h"

// The attributes that pooling and convolution share. `side` counts among `sides` spatial axes.
namespace tenfuse::hlir {

// A list of one entry serves all axes. Each must be at least 1.
Index ForSide(const OpContext& op, std::string_view attribute, size_t side, size_t sides);

struct Padding {
  Index before = 0;
  Index after = 0;
};
// By "padding_algorithm" and the list in `attribute`, for windows that cover `span` cells.
Padding PaddingOf(const OpContext& op, std::string_view attribute, size_t side, size_t sides,
                  Index size, Index stride, Index span);

Index CountWindows(const OpContext& op, Index size, Padding padding, Index stride, Index span,
                   bool round_up = false);

}  // namespace tenfuse::hlir
