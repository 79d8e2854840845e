#include "hlir/contraction.h"

#include <cmath>
#include <utility>

#include "hlir/lower.h"
#include "ir/prover.h"
#include "support/check.h"

namespace tenfuse::hlir {
namespace {

constexpr int64_t kTinySide = 7;

bool TakeAsWindow(Contraction& product, Index sum, Index row, Index term) {
  const auto by_row = AsLinear(sum, row);
  const auto by_term = AsLinear(sum, term);
  if (!by_row || !by_term || by_row->stride.constant() < 1 || by_term->stride.constant() < 1)
    return false;
  Window window{row, term, by_row->stride, by_term->stride};
  if (window.stride != 1 && window.dilation != 1) return false;
  window.cell = product.left.context().NewVar((row.extent() - 1) * window.stride +
                                              (term.extent() - 1) * window.dilation + 1);
  const Indices line = window.dilation == 1 ? Indices{0, window.cell} : Indices{window.cell, 0};
  const Expr by_cell = Substitute(product.left_by_cells, std::array{row, term}, line);
  const Index cell = row * window.stride + term * window.dilation;
  if (Substitute(by_cell, {&window.cell, 1}, {&cell, 1}) != product.left_by_cells) return false;
  product.left_by_cells = by_cell;
  product.windows.push_back(window);
  return true;
}

Contraction WithLeft(const Definition& definition, size_t side) {
  Contraction product{definition.body.operand(side), definition.body.operand(1 - side)};
  for (const Index axis : definition.Axes()) {
    if (std::cmp_greater_equal(axis.id(), definition.rank())) {
      product.terms.push_back(axis);
    } else {
      (!product.right.Uses(axis) ? product.rows
       : product.left.Uses(axis) ? product.batch
                                 : product.columns)
          .push_back(axis);
    }
  }
  return product;
}

}  // namespace

Indices ExtentsOf(const Indices& axes) {
  Indices extents;
  for (const Index axis : axes) extents.push_back(axis.extent());
  return extents;
}

Index PointsOf(const Indices& axes) { return ir::Product(ExtentsOf(axes)); }

double StrideAlong(Expr factor, Index axis) {
  for (const Expr load : Collect(factor, Op::kLoad)) {
    const auto linear = AsLinear(Flatten(load).offset(), axis);
    if (!linear) return HUGE_VAL;
    if (linear->stride != 0) return std::abs(Hint(linear->stride));
  }
  return 0;
}

void FindWindows(Contraction& product) {
  product.left_by_cells = product.left;
  // The cells between windows are computed too, and must not fail a check.
  if (!Collect(product.left, Op::kCheck).empty()) return;
  for (const Index row : product.rows) {
    for (const Index term : product.terms) {
      for (const Expr sum : Collect(product.left_by_cells, Op::kSum)) {
        if (sum.Uses(row) && sum.Uses(term) && TakeAsWindow(product, sum.AsIndex(), row, term))
          break;
      }
    }
  }
}

bool IsContiguousAlong(Expr factor, const Indices& axes) {
  return std::ranges::any_of(axes, [&](Index axis) { return StrideAlong(factor, axis) == 1; });
}

std::optional<Contraction> AsContraction(const Definition& definition) {
  if (!definition.IsReduction() || definition.combine != Op::kAdd ||
      !definition.body.Is(Op::kMul) || ByteSize(definition.body.dtype()) < 4) {
    return {};
  }
  std::array ways = {WithLeft(definition, 0), WithLeft(definition, 1)};
  const Index height = PointsOf(ways[1].columns);
  const Index width = PointsOf(ways[0].columns);
  if (height.range().max <= 1 || width.range().max <= 1 ||
      Max(height, width).range().max <= kTinySide)
    return {};
  for (Contraction& way : ways) FindWindows(way);
  const auto merit = [](const Contraction& way) {
    return std::pair(way.windows.size(), way.columns.back().id());
  };
  Contraction& product = *std::ranges::max_element(ways, {}, merit);
  std::ranges::stable_sort(product.terms, std::greater(),
                           [&](Index term) { return StrideAlong(product.left, term); });
  return std::move(product);
}

Contraction ContractionOf(const Definition& definition) {
  std::optional<Contraction> product = AsContraction(definition);
  if (!product) throw InternalError("a definition that contracts is not a contraction");
  return std::move(*product);
}

std::optional<size_t> LastContraction(const Kernel& kernel) {
  for (size_t i = kernel.stages.size(); i-- > 0;) {
    if (kernel.stages[i].definition->contracts) return i;
  }
  return {};
}

std::array<Contraction, 2> AttentionProducts(const Kernel& kernel) {
  const std::array stages = {kernel.stages[0], kernel.stages[LastContraction(kernel).value_or(0)]};
  const std::array found = {ContractionOf(*stages[0].definition),
                            ContractionOf(*stages[1].definition)};
  std::array aligned = found;
  for (Contraction& product : aligned) product.rows = product.batch = {};
  for (size_t axis = 0; axis < kernel.extents.size(); ++axis) {
    const auto is_row = [&](size_t i) {
      return std::ranges::contains(found[i].rows, stages[i].outer[axis], &Index::id);
    };
    for (size_t i = 0; i < 2; ++i)
      (is_row(0) && is_row(1) ? aligned[i].rows : aligned[i].batch)
          .push_back(stages[i].definition->Axes()[stages[i].outer[axis]]);
  }
  return aligned;
}

std::optional<std::vector<Indices>> EpiloguePoints(const Kernel& kernel, size_t contraction) {
  const Stage& product = kernel.stages[contraction];
  std::vector<Indices> points = {AxesOf(kernel.context(), product.definition->buffer->shape)};
  for (const Stage& stage : std::span(kernel.stages).subspan(contraction + 1)) {
    const Indices axes = stage.definition->Axes();
    const std::vector<Expr> loads = stage.definition->Loads();
    const auto source = std::ranges::find_if(loads, [&](Expr load) {
      const Stage* writer = kernel.Find(load->buffer);
      return writer && writer >= &product;
    });
    if (!stage.definition->IsMap() || source == loads.end() ||
        !std::ranges::is_permutation(source->indices(), axes))
      return {};
    Indices point(axes.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      const Index axis = points[kernel.Find((*source)->buffer) - &product][i];
      if (axis.extent() != source->indices()[i].extent()) return {};
      point[source->indices()[i].id()] = axis;
    }
    for (const Expr load : loads) {
      const Stage* writer = kernel.Find(load->buffer);
      if (!writer) continue;
      const Indices at = Substitute(load, axes, point).indices();
      if (writer >= &product && at != points[writer - &product]) return {};
      for (size_t axis = 0; axis < kernel.extents.size(); ++axis) {
        if (at[writer->outer[axis]] != points[0][product.outer[axis]]) return {};
      }
    }
    points.push_back(std::move(point));
  }
  return points;
}

ir::Block EpilogueAt(const Kernel& kernel, const Contraction& product, const Contraction::Point& at,
                     Expr sum, const std::function<Expr(Expr)>& earlier) {
  ir::Rewriter place;
  place.Replace(product.batch, at.batch);
  place.Replace(product.rows, at.rows);
  place.Replace(product.columns, at.columns);
  const size_t last = LastContraction(kernel).value_or(0);
  std::vector<Indices> points = EpiloguePoints(kernel, last).value_or(std::vector<Indices>());
  for (Indices& point : points) point = place(point);
  return StoreAndFollow(std::span(kernel.stages).subspan(last), points, sum, earlier);
}

}  // namespace tenfuse::hlir
