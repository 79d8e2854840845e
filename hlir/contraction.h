#pragma once

#include <array>

#include "hlir/kernel.h"
#include "ir/stmt.h"

// Sums of products, whichever operator or user wrote them.
namespace tenfuse::hlir {

// The most terms in a product's running float32 sum, which bounds its error.
inline constexpr int64_t kTermsPerRun = 576;

// The left factor depends on these two axes only through cell = row*stride + term*dilation.
struct Window {
  Index row;
  Index term;
  Index stride;
  Index dilation;
  Index cell;
};

// result[batch, rows, columns] = sum over terms of left(batch, rows, terms) * right(batch, terms,
// columns). The axes are the definition's variables, in any number and order.
struct Contraction {
  struct Point {
    Indices batch;
    Indices rows;
    Indices columns;
  };

  Expr left;
  Expr right;
  Indices batch;
  Indices rows;
  Indices columns;
  Indices terms;  // In the order of the left factor's memory.
  std::vector<Window> windows;
  Expr left_by_cells;  // With each window's cell in place of its two axes.
};

// The factor with windows is the left one. Otherwise the result's last axis is among the columns.
// Nothing for a product in which one factor's elements are used once, or which is tiny: the
// schedules for reductions suit those.
std::optional<Contraction> AsContraction(const Definition& definition);
// Of a definition that is known to be one.
Contraction ContractionOf(const Definition& definition);

Indices ExtentsOf(const Indices& axes);
Index PointsOf(const Indices& axes);
// Fills in its windows, and the left factor by their cells.
void FindWindows(Contraction& product);
// Of the factor's first read that moves along the axis. Infinite if that is not linear.
double StrideAlong(Expr factor, Index axis);
// Whether the factor's first read is of consecutive elements along one of the axes.
bool IsContiguousAlong(Expr factor, const Indices& axes);

// The place of the kernel's last contraction, which the later stages follow point by point.
std::optional<size_t> LastContraction(const Kernel& kernel);
// The first and the last of a kernel that has two. They get the same batch and rows, in the order
// of its outer axes.
std::array<Contraction, 2> AttentionProducts(const Kernel& kernel);
// For the last contraction and each later stage, its index as the contraction's axes. Nothing if
// one of them does not follow point by point.
std::optional<std::vector<Indices>> EpiloguePoints(const Kernel& kernel, size_t contraction);
// The stores of those stages at one point of the result, given the sum there. `earlier` may replace
// their other loads.
ir::Block EpilogueAt(const Kernel& kernel, const Contraction& product, const Contraction::Point& at,
                     Expr sum, const std::function<Expr(Expr)>& earlier);

}  // namespace tenfuse::hlir
