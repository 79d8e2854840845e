#include "hlir/cpu/panels.h"

#include <utility>

#include "hlir/cpu/loops.h"
#include "ir/prover.h"
#include "ir/schedule.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Carries;

constexpr int64_t kElementsInCache = 1 << 16;
constexpr int64_t kPanelsPerTask = 16;

// A tile's sums take three quarters of the registers.
int64_t TileWidth(const Contraction& product, int vector_bytes) {
  const int64_t lanes = vector_bytes / ByteSize(product.left.dtype());
  const Index columns = PointsOf(product.columns);
  int64_t width = (vector_bytes == 64 ? 4 : 2) * lanes;
  const auto padded = [&](int64_t to) { return Hint(RoundUp(columns, to)); };
  while (width > lanes && padded(width) > 1.4 * padded(width / 2)) width /= 2;
  return width;
}

// Returns how many come before those of windows, which a block takes whole where it can.
size_t PutWindowsLast(Contraction& product) {
  const auto windowed = std::ranges::stable_partition(product.terms, [&](Index term) {
    return !std::ranges::contains(product.windows, term, &Window::term);
  });
  return product.terms.size() - windowed.size();
}

// Staged cells hold the plain terms innermost.
Indices WindowsFirst(Indices terms, size_t plain) {
  std::ranges::rotate(terms, terms.begin() + std::ptrdiff_t(plain));
  return terms;
}

}  // namespace

PanelLayout::PanelLayout(Contraction product, int vector_bytes, bool kept)
    : product_(std::move(product)),
      vector_bytes_(vector_bytes),
      element_(product_.right),
      width_(TileWidth(product_, vector_bytes)),
      plain_terms_(PutWindowsLast(product_)),
      blocks_(ExtentsOf(product_.terms), kTermsPerRun, 16) {
  if (kept && element_.Is(Op::kCast) && IsHalf(element_.operand(0).dtype()))
    element_ = element_.operand(0);
}

std::vector<int64_t> PanelLayout::NarrowTiles() const {
  const int64_t lanes = vector_bytes_ / ByteSize(product_.left.dtype());
  const Index last = RoundUp(PointsOf(product_.columns) % width_, lanes);
  std::vector<int64_t> widths;
  for (int64_t width = lanes; width < width_; width += lanes) {
    if (last.IsConstant() ? last == width : width_ % width == 0) widths.push_back(width);
  }
  return widths;
}

bool PanelLayout::StaysInCache() const {
  return ir::ProvesAtMost(panel_count() * panel_size(), kElementsInCache);
}

Indices PanelLayout::InLoopOrder(Indices terms) const {
  return WindowsFirst(std::move(terms), plain_terms_);
}

Index PanelLayout::PlaceInBlock(const Indices& terms) const {
  return Linearize(InLoopOrder(terms), InLoopOrder(blocks_.sizes));
}

Block PanelLayout::Pack(const Panels& to, Index first_panel, const Indices& batch) const {
  ir::Context& context = element_.context();
  const Index number = context.NewVar(blocks_.count());
  const Box block = blocks_.At(number);
  const Indices terms = NewVars(context, block.counts);
  const auto copy = [&](Index panel, Index columns, bool zero, bool many) {
    const Index lane = context.NewVar(columns);
    ir::Rewriter place;
    place.Replace(product_.batch, batch);
    place.Replace(product_.terms, Sum(block.starts, terms));
    place.Replace(product_.columns,
                  Delinearize((first_panel + panel) * width_ + lane, ExtentsOf(product_.columns)));
    Indices vars = terms;
    // Panels go inside a row that they would otherwise read in pieces.
    if (many)
      vars.insert(IsContiguousAlong(element_, product_.columns) ? vars.end() : vars.begin(), panel);
    vars.push_back(lane);
    const Index offset = to.base + panel * panel_size() +
                         (number * block_size() + PlaceInBlock(terms)) * width_ + lane;
    return ScheduleMap(
        context, vars,
        {Store(FlatLoad(to.buffer, offset), zero ? Like(element_, 0) : place(element_))},
        vector_bytes_);
  };
  const Index rest = PointsOf(product_.columns) % width_;
  const Index whole =
      rest == 0 ? to.count : Min(to.count, PointsOf(product_.columns) / width_ - first_panel);
  Block body = copy(context.NewVar(whole), width_, false, true);
  if (rest != 0) {
    Block last = copy(whole, width_, true, false);
    Append(last, copy(whole, rest, false, false));
    body.push_back(If(IsLess(context, whole, to.count), std::move(last)));
  }
  return {For(number, Carries::kNothing, std::move(body))};
}

Packing PanelLayout::PackOnce() const {
  ir::Context& context = element_.context();
  const Index batches = PointsOf(product_.batch);
  const Buffer* buffer =
      context.NewBuffer("packed", dtype(), {batches * panel_count() * panel_size()});
  const Tiling groups({panel_count()}, kPanelsPerTask, 1);
  const Index task = context.NewVar(batches * groups.count());
  const Index batch = task / groups.count();
  const Box group = groups.At(task % groups.count());
  const Index base = (batch * panel_count() + group.starts[0]) * panel_size();
  Block body = Pack({buffer, base, group.counts[0]}, group.starts[0],
                    Delinearize(batch, ExtentsOf(product_.batch)));
  Packing packing{buffer,
                  {Parallelize(For(task, Carries::kNothing, std::move(body))), buffer->shape[0]}};
  if (element_.Is(Op::kLoad) && element_.guard().IsConstant(1) && batches == 1)
    FindWayBack(packing);
  return packing;
}

void PanelLayout::FindWayBack(Packing& packing) const {
  const Index offset = Flatten(element_).offset();
  const auto stride = [&](Index axis) {
    return AsLinear(offset, axis).value_or(ir::Linear{}).stride;
  };
  // Each element is there once if the axes, by falling stride, count through the constant.
  Indices axes = product_.terms;
  axes.append_range(product_.columns);
  std::ranges::sort(axes, std::greater(), [&](Index axis) { return stride(axis).constant(); });
  if (Linearize(axes, ExtentsOf(axes)) != offset ||
      PointsOf(axes) != ir::Product(element_->buffer->shape))
    return;

  packing.source = element_->buffer;
  packing.way_back = {.width = width_, .panel_size = panel_size().constant()};
  for (size_t i = 0; i < product_.terms.size(); ++i) {
    const auto place = [&](Index along) {
      Indices point(product_.terms.size());
      point[i] = along;
      const auto [block, within] = blocks_.Find(point);
      return ((block * block_size() + PlaceInBlock(within)) * width_).constant();
    };
    const Index term = product_.terms[i];
    packing.way_back.terms.push_back({term.extent().constant(), stride(term).constant(),
                                      blocks_.sizes[i].constant(), place(blocks_.sizes[i]),
                                      place(1)});
  }
  int64_t later = PointsOf(product_.columns).constant();
  for (const Index column : product_.columns) {
    const int64_t extent = column.extent().constant();
    later /= std::max<int64_t>(extent, 1);
    packing.way_back.columns.push_back({extent, stride(column).constant(), 1, later, 0});
  }
}

}  // namespace tenfuse::hlir
