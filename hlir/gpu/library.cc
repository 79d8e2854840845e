// Finds the products that cuBLASLt can take.
#include "hlir/gpu/products.h"
#include "ir/prover.h"

namespace tenfuse::hlir {
namespace {

using Product = LibraryProduct<Index, const Buffer*>;

constexpr int64_t kLeastSide = 32;
constexpr int64_t kLeastWork = 1 << 24;
constexpr int64_t kMostTerms = 1 << 14;  // The library's running sums would drift further.
constexpr int64_t kMostBatches = 65535;
constexpr int64_t kMostSide = std::numeric_limits<int32_t>::max();

// The matrix whose columns run `down`, if each of the three groups of axes has one stride.
std::optional<Product::Matrix> AsMatrix(Expr element, const Indices& down, const Indices& across,
                                        const Indices& batch) {
  if (element.Is(Op::kCast) && IsHalf(element.operand(0).dtype()) &&
      element.dtype() == DType::kFloat32)
    element = element.operand(0);
  if (!element.Is(Op::kLoad) || !element.guard().IsConstant(1) || !IsFloat(element.dtype()))
    return {};
  const Index offset = Flatten(element).offset();
  Index rest = offset;
  const auto stride = [&](const Indices& axes) {
    const Index found =
        axes.empty() ? 0 : AsLinear(offset, axes.back()).value_or(ir::Linear{}).stride;
    rest = rest - found * Linearize(axes, ExtentsOf(axes));
    return found;
  };
  const Index by_row = stride(down);
  const Index by_column = stride(across);
  const Index by_batch = stride(batch);
  if (rest != 0 || !by_row.IsSize() || !by_column.IsSize() || !by_batch.IsSize()) return {};
  if (by_row == 1)
    return {{element->buffer, element.dtype(), false, PointsOf(down), PointsOf(across), by_column,
             by_batch}};
  if (by_column == 1)
    return {{element->buffer, element.dtype(), true, PointsOf(across), PointsOf(down), by_row,
             by_batch}};
  return {};
}

}  // namespace

// A row-major result is a column-major one with the factors exchanged.
std::optional<Variant> WithLibrary(const Definition& definition, const Contraction& product) {
  const Expr sum =
      ir::Load(definition.buffer, AxesOf(product.left.context(), definition.buffer->shape));
  const auto first = AsMatrix(product.right, product.columns, product.terms, product.batch);
  const auto second = AsMatrix(product.left, product.terms, product.rows, product.batch);
  const auto result = AsMatrix(sum, product.columns, product.rows, product.batch);
  if (!first || !second || !result || result->transposed || first->dtype != second->dtype)
    return {};
  const Product library{{*first, *second, *result}, PointsOf(product.batch)};
  Index margin = Min(ir::Product(definition.Extents()) - kLeastWork,
                     Min(kMostTerms - PointsOf(product.terms), kMostBatches - library.batch));
  for (const Product::Matrix& matrix : library.matrices) {
    for (const Index each : {Min(matrix.height, matrix.width) - kLeastSide,
                             kMostSide - Max(matrix.pitch, matrix.width),
                             matrix.pitch - matrix.height, matrix.batch_stride})
      margin = Min(margin, each);
  }
  if (ir::ProvesAtMost(margin, -1)) return {};
  return Variant{
      .margin = margin, .summary = "product by cuBLASLt, if that is installed", .library = library};
}

}  // namespace tenfuse::hlir
