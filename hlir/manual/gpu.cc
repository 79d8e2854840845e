// Parallel loops count as blocks here, and vectors as plain loops. What is staged is in shared
// memory.
#include "hlir/gpu/grid.h"
#include "hlir/manual/lower.h"
#include "hlir/manual/region.h"
#include "ir/print.h"
#include "support/check.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Mapping;

constexpr int64_t kMostSharedBytes = 48 << 10;
constexpr int64_t kMostBytesOfSums = 4 << 10;

class GpuLowering final : public ManualLowering {
 public:
  explicit GpuLowering(const Kernel& kernel)
      : ManualLowering(kernel), nest_(ApplySteps(definition())), grid_(MakeGrid()) {}

  Variant Run() {
    for (const Loop& loop : nest_.loops) {
      if (loop.IsThread()) threads_.push_back(loop.var);
    }
    RequireUniformStaging();
    Block body = LowerTask(nest_, grid_.task());
    ForEach(body, [](const ir::Stmt& stmt) {
      if (stmt.buffer && ir::Product(stmt.buffer->shape).range().max >
                             kMostBytesOfSums / ByteSize(stmt.buffer->dtype))
        Fail(
            "schedule: a GPU's thread has room for {} bytes of sums; move the reduction further in",
            kMostBytesOfSums);
    });
    body.insert(body.begin(), shared_.begin(), shared_.end());
    return {.steps = {{grid_.Launch(FlattenAccesses(GuardAfterChecks(body)))}},
            .summary = definition().schedule->steps};
  }

 private:
  Grid MakeGrid() const {
    Index x = 1;
    Index y = 1;
    for (const Loop& loop : nest_.loops) {
      if (loop.IsThread())
        (loop.mapping == Mapping::kThreadX ? x : y) =
            std::max<int64_t>(MostTrips(loop.var).range().max, 1);
    }
    return {context(), ir::Product(TaskTrips(nest_)), Grid::kMostBlocks, x, y};
  }

  // All of a block's threads must come to each barrier.
  void RequireUniformStaging() const {
    const Loop* uneven = nullptr;
    for (const Loop& loop : nest_.loops) {
      if (!loop.IsThread() &&
          std::ranges::any_of(threads_, [&](Index var) { return loop.var.extent().Uses(var); }))
        uneven = &loop;
      if (uneven && !loop.staged.empty())
        Fail("schedule: nothing can be shared at '{}', as the length of '{}' differs among threads",
             loop.name, uneven->name);
    }
  }

  Block Around(const Loop& loop, Block body) override {
    const Index extent = loop.var.extent();
    // A thread past the end repeats the last one's work.
    if (loop.IsThread()) {
      const Index thread = loop.mapping == Mapping::kThreadX ? grid_.x() : grid_.y();
      return {
          If(IsLess(context(), 0, extent), Substitute(body, loop.var, Min(thread, extent - 1)))};
    }
    if (loop.mapping == Mapping::kUnrolled) return Unrolled(loop, body);
    return {For(loop.var, ir::Carries::kUnknown, std::move(body))};
  }

  Indices Sharers() const override { return threads_; }

  const Buffer* NewStaged(const Buffer& tensor, Indices shape) override {
    const Index bytes = ir::Product(shape) * ByteSize(tensor.dtype);
    if (!bytes.IsConstant() || bytes.constant() > kMostSharedBytes - shared_bytes_) {
      Fail("schedule: a part of shape {} does not fit in a block's {} bytes of shared memory",
           ToString(shape), kMostSharedBytes);
    }
    shared_bytes_ += bytes.constant() + 16;
    for (Index& size : shape) size = Max(size, 1);
    const Buffer* part = context().NewBuffer(tensor.name + "_part", tensor.dtype, std::move(shape),
                                             ir::Scope::kBlock);
    shared_.push_back(Declare(part));
    return part;
  }

  Block Fill(const Indices& vars, const Buffer& staged, Block body) override {
    const Index threads = grid_.x().extent() * grid_.y().extent();
    const Index trip = context().NewVar(CeilDiv(ir::Product(staged.shape), threads));
    const Index element = trip * threads + grid_.y() * grid_.x().extent() + grid_.x();
    const Indices point = Delinearize(element, staged.shape);
    Expr inside = IsLess(context(), element, ir::Product(staged.shape));
    for (size_t i = 0; i < vars.size(); ++i)
      inside = inside & IsLess(context(), point[i], vars[i].extent());
    ir::Rewriter place;
    place.Replace(vars, point);
    return {ir::Barrier(), For(trip, ir::Carries::kNothing, {If(inside, Rewrite(body, place))}),
            ir::Barrier()};
  }

  ManualNest nest_;
  Grid grid_;
  Indices threads_;

  Block shared_;
  int64_t shared_bytes_ = 0;
};

}  // namespace

Schedule ScheduleManuallyForGpu(const Kernel& kernel) { return {GpuLowering(kernel).Run()}; }

}  // namespace tenfuse::hlir
