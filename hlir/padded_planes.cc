// Most of a small plane is near its border. So windows that run along its rows read a padded copy,
// which fusion then keeps in scratch, and need no guards.
#include <utility>

#include "hlir/contraction.h"
#include "hlir/passes.h"
#include "ir/prover.h"

namespace tenfuse::hlir {
namespace {

// Up to these widths. The borders of wider planes are cut off their loops, unless those are too
// long.
constexpr int64_t kNarrowPlane = 64;
constexpr int64_t kPlaneInCache = 256;
constexpr int64_t kFewTaps = 9;
constexpr int64_t kMostTaps = 49;
constexpr int64_t kLanes = 16;  // Rows of whole vectors are written with no masks.
constexpr double kManyPlanes = 8;

// The factor by a read of its padded copy, or nothing.
Expr Padded(Graph& graph, const Definition& reader, Expr factor) {
  if (!factor.Is(Op::kSelect)) return {};
  const Indices axes = reader.Axes();
  const auto reduced = axes.begin() + std::ptrdiff_t(reader.rank());
  Contraction product{
      .left = factor, .rows = {axes.begin(), reduced}, .terms = {reduced, axes.end()}};
  FindWindows(product);
  const bool has_few_taps = PointsOf(product.terms).constant() <= kFewTaps;
  const int64_t widest = has_few_taps ? kNarrowPlane : kPlaneInCache;
  if (product.windows.empty() || product.windows.back().row != product.rows.back() ||
      std::ranges::any_of(product.terms,
                          [&](Index term) { return product.left_by_cells.Uses(term); }) ||
      !std::ranges::all_of(product.windows, [&](const Window& each) {
        return ir::ProvesAtMost(each.cell.extent(), widest);
      }))
    return {};
  Indices vars = product.rows;
  Indices indices = vars;
  Index points = 1;
  for (const Window& window : product.windows) {
    vars[window.row.id()] = window.cell;
    indices[window.row.id()] = window.row * window.stride + window.term * window.dilation;
    points = points * window.row.extent();
  }
  if (Hint(PointsOf(product.rows)) < kManyPlanes * Hint(points)) return {};
  const auto add = [&](const Indices& shape, Expr element) {
    const Buffer* buffer = graph.NewTensor(factor.dtype(), shape);
    graph.definitions.push_back(
        {.buffer = buffer, .body = element, .operations = reader.operations});
    return buffer;
  };
  const Window& last = product.windows.back();
  Indices shape = ExtentsOf(vars);
  const Index unit = last.stride * kLanes;
  shape.back() = CeilDiv(shape.back(), unit) * unit;
  Indices point = AxesOf(*graph.context, shape);
  Expr element = Substitute(product.left_by_cells, vars, point);
  if (shape.back() != last.cell.extent()) {
    const Expr inside = IsLess(*graph.context, point.back(), last.cell.extent());
    element = Select(inside, Guarded(element, inside), Like(element, 0));
  }
  const Buffer* padded = add(shape, element);
  if (last.stride == 1) return ir::Load(padded, indices);

  // With a stride, each row is dealt out into that many, so that windows read consecutive elements.
  shape.insert(shape.end() - 1, last.stride);
  shape.back() = shape.back() / last.stride;
  point = AxesOf(*graph.context, shape);
  point[point.size() - 2] = point.back() * last.stride + point[point.size() - 2];
  point.pop_back();
  indices.back() = last.term * last.dilation % last.stride;
  indices.push_back(last.row + last.term * last.dilation / last.stride);
  return ir::Load(add(shape, ir::Load(padded, point)), indices);
}

}  // namespace

void PadSmallPlanes(Graph& graph) {
  for (Definition& definition : std::exchange(graph.definitions, {})) {
    Expr& body = definition.body;
    const int64_t terms = ir::Product(definition.reduce_extents).constant();
    if (terms > 1 && terms <= kMostTaps && !definition.contracts && !definition.IsPinned()) {
      const bool is_product = body.Is(Op::kMul);
      const Expr factor = is_product ? body.operand(body.operand(0).Is(Op::kSelect) ? 0 : 1) : body;
      if (const Expr padded = Padded(graph, definition, factor)) {
        ir::Rewriter rewrite;
        rewrite.Replace(factor, padded);
        body = rewrite(body);
        UnrollReduction(definition);
        body = WithMultiplyAdds(body);
      }
    }
    graph.definitions.push_back(std::move(definition));
  }
}

}  // namespace tenfuse::hlir
