#pragma once

#include "hlir/manual/nest.h"
#include "hlir/schedule.h"

namespace tenfuse::hlir {

// Turns a kernel that a user has scheduled into statements. A target says how its loops run.
class ManualLowering {
 public:
  explicit ManualLowering(const Kernel& kernel)
      : kernel_(kernel), scheduled_(*kernel.Scheduled()), context_(kernel.context()) {}
  virtual ~ManualLowering() = default;

 protected:
  using Loop = ManualNest::Loop;

  const Definition& definition() const { return *scheduled_.definition; }
  ir::Context& context() const { return context_; }

  // The parallel loops become one task's number, over the most that each of them runs.
  static Indices TaskTrips(const ManualNest& nest);
  ir::Block LowerTask(const ManualNest& nest, Index task);
  // As the loop asks, where its length may fall short of its most.
  static ir::Block Unrolled(const Loop& loop, const ir::Block& body);

  // Any loop but a parallel one.
  virtual ir::Block Around(const Loop& loop, ir::Block body) = 0;
  // The variables over which a staged part must reach, besides those of the loops inside.
  virtual Indices Sharers() const { return {}; }
  virtual const Buffer* NewStaged(const Buffer& tensor, Indices shape) = 0;
  // Runs the body for each point of `vars`, before the loops that read what it stores.
  virtual ir::Block Fill(const Indices& vars, const Buffer& staged, ir::Block body) = 0;

 private:
  // The loops from this depth in.
  ir::Block LowerFrom(size_t depth, ManualNest nest);
  ir::Block WithSums(size_t depth, ManualNest nest);
  ir::Block Stage(const Buffer* tensor, size_t depth, ManualNest& nest);
  ir::Block Keep(const ir::Stmt& statement, Expr value) const;

  const Kernel& kernel_;
  const hlir::Stage& scheduled_;
  ir::Context& context_;
  Indices places_;  // Of the task, on each parallel loop.
};

Schedule ScheduleManuallyForCpu(const Kernel& kernel, int vector_bytes);
Schedule ScheduleManuallyForGpu(const Kernel& kernel);

}  // namespace tenfuse::hlir
