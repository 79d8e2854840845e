// Most of a small plane is near its border. So windows that run along its rows read a padded copy,
// which fusion then keeps in scratch, and need no guards.
#include <utility>

#include "hlir/contraction.h"
#include "hlir/passes.h"
#include "ir/prover.h"

namespace tenfuse::hlir {
namespace {

constexpr int64_t kNarrowPlane = 40;
constexpr double kManyPlanes = 8;

// The factor by a read of its padded copy, or nothing.
Expr Padded(Graph& graph, const Definition& reader, Expr factor) {
  if (!factor.Is(Op::kSelect)) return {};
  const Indices axes = reader.Axes();
  const auto reduced = axes.begin() + std::ptrdiff_t(reader.rank());
  Contraction product{
      .left = factor, .rows = {axes.begin(), reduced}, .terms = {reduced, axes.end()}};
  FindWindows(product);
  if (product.windows.empty() || product.windows.back().row != product.rows.back() ||
      std::ranges::any_of(product.terms,
                          [&](Index term) { return product.left_by_cells.Uses(term); }) ||
      !std::ranges::all_of(product.windows, [](const Window& each) {
        return ir::ProvesAtMost(each.cell.extent(), kNarrowPlane);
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
  const Buffer* padded = graph.NewTensor(factor.dtype(), ExtentsOf(vars));
  graph.definitions.push_back(
      {.buffer = padded,
       .body = Substitute(product.left_by_cells, vars, AxesOf(*graph.context, padded->shape)),
       .operations = reader.operations});
  return ir::Load(padded, indices);
}

}  // namespace

void PadSmallPlanes(Graph& graph) {
  for (Definition& definition : std::exchange(graph.definitions, {})) {
    Expr& body = definition.body;
    if (definition.IsReduction() && !definition.contracts && !definition.IsPinned()) {
      const bool is_product = body.Is(Op::kMul);
      const Expr factor = is_product ? body.operand(body.operand(0).Is(Op::kSelect) ? 0 : 1) : body;
      if (const Expr padded = Padded(graph, definition, factor)) {
        ir::Rewriter rewrite;
        rewrite.Replace(factor, padded);
        body = rewrite(body);
      }
    }
    graph.definitions.push_back(std::move(definition));
  }
}

}  // namespace tenfuse::hlir
