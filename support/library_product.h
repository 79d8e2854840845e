#pragma once

#include <tenfuse/dtype.h>

#include <array>

#include "support/fields.h"

namespace tenfuse {

// A batch of matrix products as BLAS takes it: result = first * second, all column-major. The
// compiler, the plan and a launch each have their own kind of size and of buffer.
template <typename Size, typename Buffer>
struct LibraryProduct {
  struct Matrix {
    Buffer buffer;
    DType dtype;
    bool transposed;
    Size height;  // As it is stored.
    Size width;
    Size pitch;
    Size batch_stride;
    TENFUSE_FIELDS(buffer, dtype, transposed, height, width, pitch, batch_stride)
  };

  std::array<Matrix, 3> matrices;  // first, second, result.
  Size batch;
  TENFUSE_FIELDS(matrices, batch)

  template <typename ToSize, typename ToBuffer>
  auto Map(ToSize size, ToBuffer buffer) const {
    LibraryProduct<decltype(size(batch)), decltype(buffer(matrices[0].buffer))> result{
        .batch = size(batch)};
    for (size_t i = 0; i < matrices.size(); ++i) {
      const Matrix& m = matrices[i];
      result.matrices[i] = {buffer(m.buffer), m.dtype,       m.transposed,        size(m.height),
                            size(m.width),    size(m.pitch), size(m.batch_stride)};
    }
    return result;
  }
};

}  // namespace tenfuse
