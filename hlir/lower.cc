#include "hlir/lower.h"

#include <deque>
#include <numeric>
#include <utility>

#include "ir/prover.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Carries;

class Lowering {
 public:
  // Given the value of a finished element, returns the statement that keeps it.
  using Keep = std::function<ir::Stmt(const Stage&, const Indices&, Expr)>;

  Lowering(const Kernel& kernel, Keep keep_partial)
      : kernel_(kernel), context_(kernel.context()), keep_partial_(std::move(keep_partial)) {
    for (size_t axis = 0; axis < kernel.extents.size(); ++axis) {
      outer_.push_back(context_.NewVar(kernel.extents[axis]));
      (kernel.IsSpanned(axis) ? spanned_ : kept_).push_back(outer_.back());
    }
    for (const Stage& stage : kernel.stages) Place(stage);
  }

  Block Finish(const std::function<Block(const Block&)>& narrow) {
    Block body;
    Block before;
    Block after;
    for (size_t index = 0; index < sweeps_.size(); ++index) {
      Block starts;
      Block steps;
      Block ends;
      for (const Placed& placed : placed_) {
        if (placed.sweep != index) continue;
        const bool spans = placed.stage->Spans();
        Emit(placed, spans ? before : starts, steps, spans ? after : ends);
      }
      const Sweep& sweep = sweeps_[index];
      for (size_t i = sweep.vars.size(); i-- > 0;)
        steps = {For(sweep.vars[i], sweep.carries[i], std::move(steps))};
      for (Block* part : {&starts, &steps, &ends}) Append(body, std::move(*part));
    }
    Append(before, narrow(Nest(spanned_, Carries::kAccumulation, std::move(body))));
    Append(before, std::move(after));
    return Nest(kept_, Carries::kNothing, std::move(before));
  }

 private:
  // One nest of inner loops, and so one pass over the kernel's current row.
  struct Sweep {
    Indices vars;
    std::vector<Carries> carries;
  };

  struct Placed {
    const Stage* stage = nullptr;
    std::vector<int> inner;  // Places in Axes(), in loop order.
    size_t sweep = 0;
    Indices point;  // The loop variable for each of its axes.
    Expr value;
    const Buffer* local = nullptr;  // Made if a later sweep reads it.
  };

  Placed* WriterOf(Expr load) {
    const Stage* stage = kernel_.Find(load->buffer);
    return stage ? &placed_[stage - kernel_.stages.data()] : nullptr;
  }

  // Of `indices` into a stage, those that select within one point of the outer axes.
  static Indices InnerPart(const Placed& placed, const Indices& indices) {
    Indices part;
    for (size_t place = 0; place < placed.stage->definition->rank(); ++place) {
      if (std::ranges::contains(placed.inner, place)) part.push_back(indices[place]);
    }
    return part;
  }

  Expr LocalElement(Placed& placed, const Indices& indices, Expr guard = {}) {
    const Definition& definition = *placed.stage->definition;
    if (!placed.local) {
      const DType dtype =
          definition.IsReduction() ? AccumulatorType(definition) : definition.buffer->dtype;
      placed.local =
          context_.NewBuffer(definition.buffer->name + "_local", dtype,
                             InnerPart(placed, definition.buffer->shape), ir::Scope::kThread);
    }
    return ir::Load(placed.local, InnerPart(placed, indices), guard);
  }

  // A stage joins the first sweep that has its inner extents and by which its reads are ready.
  void Place(const Stage& stage) {
    const Definition& definition = *stage.definition;
    const Indices axes = definition.Axes();
    Placed placed{.stage = &stage, .inner = MemoryOrder(definition), .point = axes};
    std::erase_if(placed.inner,
                  [&](int place) { return std::ranges::contains(stage.outer, place); });
    Indices inner_axes;
    for (const int place : placed.inner) inner_axes.push_back(axes[place]);

    for (const Expr load : definition.Loads()) {
      const Placed* writer = WriterOf(load);
      if (!writer) continue;
      const bool in_step = !writer->stage->definition->IsReduction() &&
                           InnerPart(*writer, load.indices()) == inner_axes;
      placed.sweep = std::max(placed.sweep, writer->sweep + (in_step ? 0 : 1));
    }
    const auto fits = [&](const Sweep& sweep) {
      return std::ranges::equal(sweep.vars, inner_axes, {}, &Index::extent, &Index::extent);
    };
    while (placed.sweep < sweeps_.size() && !fits(sweeps_[placed.sweep])) ++placed.sweep;
    if (placed.sweep == sweeps_.size()) {
      Sweep& sweep = sweeps_.emplace_back();
      for (const Index axis : inner_axes) sweep.vars.push_back(context_.NewVar(axis.extent()));
      sweep.carries.assign(inner_axes.size(), Carries::kNothing);
    }

    Sweep& sweep = sweeps_[placed.sweep];
    for (size_t i = 0; i < placed.inner.size(); ++i) {
      placed.point[placed.inner[i]] = sweep.vars[i];
      if (std::cmp_greater_equal(placed.inner[i], definition.rank()))
        sweep.carries[i] = Carries::kAccumulation;
    }
    for (size_t axis = 0; axis < outer_.size(); ++axis)
      placed.point[stage.outer[axis]] = outer_[axis];
    placed.value = ReplaceLoads(Substitute(definition.body, axes, placed.point), [&](Expr load) {
      Placed* writer = WriterOf(load);
      if (!writer) return Expr();
      if (writer->sweep == placed.sweep) return writer->value;
      return Cast(LocalElement(*writer, load.indices(), load.guard()), load.dtype());
    });
    if (definition.IsReduction()) LocalElement(placed, placed.point);
    placed_.push_back(std::move(placed));
  }

  void Emit(const Placed& placed, Block& starts, Block& steps, Block& ends) const {
    const Definition& definition = *placed.stage->definition;
    const Buffer* buffer = definition.buffer;
    Indices element(placed.point.begin(), placed.point.begin() + std::ssize(buffer->shape));
    const auto local = [&] { return ir::Load(placed.local, InnerPart(placed, element)); };
    if (placed.local) starts.push_back(Declare(placed.local));
    if (!definition.IsReduction()) {
      if (placed.local) steps.push_back(Store(local(), placed.value));
      if (placed.stage->stored) steps.push_back(Store(ir::Load(buffer, element), placed.value));
      return;
    }
    steps.push_back(Accumulate(definition.combine, local(), placed.value));

    for (const int place : placed.inner) {
      if (std::cmp_less(place, element.size()))
        element[place] = context_.NewVar(buffer->shape[place]);
    }
    const auto for_each_element = [&](const ir::Stmt& stmt) {
      return Nest(InnerPart(placed, element), Carries::kNothing, {stmt});
    };
    const DType dtype = placed.local->dtype;
    const Expr identity = FromBits(context_, dtype, IdentityOf(definition.combine, dtype));
    Append(starts, for_each_element(Store(local(), identity)));
    if (placed.stage->Spans()) {
      Append(ends, for_each_element(keep_partial_(*placed.stage, element, local())));
    } else if (placed.stage->stored) {
      Append(ends,
             for_each_element(Store(ir::Load(buffer, element), Cast(local(), buffer->dtype))));
    }
  }

  const Kernel& kernel_;
  ir::Context& context_;
  Keep keep_partial_;
  Indices outer_;
  Indices kept_;
  Indices spanned_;
  std::vector<Sweep> sweeps_;
  std::vector<Placed> placed_;
};

// Where all stages have one shape and read each other point by point, each element can be a task.
void ShareAllAxes(Kernel& kernel) {
  const Indices& shape = kernel.stages[0].definition->buffer->shape;
  const Indices axes = AxesOf(kernel.context(), shape);
  for (const Stage& stage : kernel.stages) {
    if (stage.definition->buffer->shape != shape) return;
    for (const Expr load : stage.definition->Loads()) {
      if (kernel.Find(load->buffer) && load.indices() != axes) return;
    }
  }
  kernel.extents = shape;
  for (Stage& stage : kernel.stages) {
    stage.outer.resize(shape.size());
    std::iota(stage.outer.begin(), stage.outer.end(), 0);
  }
}

}  // namespace

DType AccumulatorType(const Definition& reduction) {
  constexpr int64_t kShortSum = 128;
  const bool is_long = !ir::ProvesAtMost(ir::Product(reduction.reduce_extents), kShortSum);
  const DType dtype = reduction.body.dtype();
  return reduction.combine == Op::kAdd && dtype == DType::kFloat32 && is_long ? DType::kFloat64
                                                                              : dtype;
}

Block Lower(const Kernel& kernel) {
  return Lowering(kernel, {}).Finish([](const Block& block) { return block; });
}

Block StoreAndFollow(std::span<const Stage> stages, std::span<const Indices> points, Expr value,
                     const std::function<Expr(Expr)>& earlier) {
  std::unordered_map<const Buffer*, Expr> values;
  Block stores;
  for (size_t i = 0; i < stages.size(); ++i) {
    const Definition& each = *stages[i].definition;
    const Indices& point = points[std::min(i, points.size() - 1)];
    if (i > 0) {
      value = ReplaceLoads(Substitute(each.body, each.Axes(), point), [&](Expr load) {
        return values.contains(load->buffer) ? values[load->buffer]
               : earlier                     ? earlier(load)
                                             : Expr();
      });
    }
    values[each.buffer] = value;
    if (stages[i].stored) stores.push_back(Store(ir::Load(each.buffer, point), value));
  }
  return stores;
}

Definition CombinedChunks(const Definition& whole, const Buffer* partial) {
  Definition combined{whole.buffer, {}, {partial->shape[0]}, whole.combine};
  Indices axes = combined.Axes();
  std::rotate(axes.begin(), axes.end() - 1, axes.end());
  combined.body = ir::Load(partial, axes);
  return combined;
}

ChunkedLoops LowerInChunks(const Kernel& kernel, Index chunk,
                           const std::function<Block(const Block&)>& narrow) {
  size_t spanned = 0;
  while (!kernel.IsSpanned(spanned)) ++spanned;
  ChunkedLoops loops;
  Kernel chunks{.extents = kernel.extents};
  Kernel combine{.extents = kernel.extents};
  std::deque<Definition> sums;
  std::unordered_map<const Definition*, const Buffer*> partial_of;
  for (Stage stage : kernel.stages) {
    const Role role = stage.RoleOn(spanned);
    if (role != Role::kFollows) chunks.stages.push_back(stage);
    if (role == Role::kReduces) {
      const Buffer& result = *stage.definition->buffer;
      Indices shape = result.shape;
      shape.insert(shape.begin(), chunk.extent());
      const Buffer* partial = result.context->NewBuffer(result.name + "_partial",
                                                        AccumulatorType(*stage.definition), shape);
      loops.partials.push_back(partial_of[stage.definition] = partial);
      stage.definition = &sums.emplace_back(CombinedChunks(*stage.definition, partial));
    }
    if (role != Role::kKeeps) combine.stages.push_back(stage);
  }
  for (size_t axis = kernel.extents.size(); axis-- > 0;) {
    if (kernel.IsSpanned(axis)) combine.Demote(axis);
  }
  ShareAllAxes(combine);
  const auto keep_partial = [&](const Stage& stage, Indices element, Expr value) {
    element.insert(element.begin(), chunk);
    return Store(ir::Load(partial_of[stage.definition], element), value);
  };
  loops.chunks = {For(chunk, Carries::kNothing, Lowering(chunks, keep_partial).Finish(narrow))};
  loops.combine = Lower(combine);
  return loops;
}

}  // namespace tenfuse::hlir
