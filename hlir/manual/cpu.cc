// Blocks count as parallel loops here, and a GPU's threads as plain ones.
#include "hlir/cpu/loops.h"
#include "hlir/manual/lower.h"
#include "ir/schedule.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Carries;

class CpuLowering final : public ManualLowering {
 public:
  CpuLowering(const Kernel& kernel, int vector_bytes)
      : ManualLowering(kernel), vector_bytes_(vector_bytes) {}

  Variant Run() {
    const ManualNest nest = ApplySteps(definition());
    const Index task = context().NewVar(ir::Product(TaskTrips(nest)));
    const ir::Stmt tasks = For(task, Carries::kNothing, LowerTask(nest, task));
    const Index work = ir::Product(definition().Extents()) * (TotalCost(definition().body) + 2);
    return {.steps = {{Parallelize(tasks), work / (vector_bytes_ / 2)}},
            .summary = definition().schedule->steps};
  }

 private:
  Block Around(const Loop& loop, Block body) override {
    if (loop.mapping == ir::Mapping::kUnrolled) return Unrolled(loop, body);
    const ir::Stmt plain = For(loop.var, loop.reduces ? Carries::kAccumulation : Carries::kNothing,
                               FlattenAccesses(body));
    if (loop.mapping != ir::Mapping::kVector) return {plain};
    const int lanes = vector_bytes_ / std::max(ByteSize(definition().body.dtype()), 4);
    const Index extent = loop.var.extent();
    // In a tile, each of the processor's vectors is at a fixed place.
    if (!loop.reduces && extent.IsConstant() && extent.constant() <= kMostVectorsInTile * lanes) {
      Block vectors;
      for (int64_t first = 0; first < extent.constant(); first += lanes)
        Append(vectors, Vectorize(Restrict(plain, first, Min(extent - first, lanes)),
                                  std::max(lanes, 4), 1));
      return vectors;
    }
    return Vectorize(plain, std::max(lanes, 4), 4);
  }

  const Buffer* NewStaged(const Buffer& tensor, Indices shape) override {
    return context().NewBuffer(tensor.name + "_part", tensor.dtype, std::move(shape),
                               ir::Scope::kThread);
  }

  Block Fill(const Indices& vars, const Buffer& staged, Block body) override {
    Block block = {Declare(&staged)};
    Append(block, ScheduleMap(context(), vars, std::move(body), vector_bytes_));
    return block;
  }

  static constexpr int64_t kMostVectorsInTile = 8;

  int vector_bytes_;
};

}  // namespace

Schedule ScheduleManuallyForCpu(const Kernel& kernel, int vector_bytes) {
  return {CpuLowering(kernel, vector_bytes).Run()};
}

}  // namespace tenfuse::hlir
