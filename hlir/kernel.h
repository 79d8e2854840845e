#pragma once

#include "hlir/graph.h"

namespace tenfuse::hlir {

// What a stage does along one of its kernel's outer axes.
enum class Role : uint8_t {
  kKeeps,
  kReduces,
  kFollows,  // It lacks the axis, and runs once the reductions across it are complete.
};

struct Stage {
  const Definition* definition = nullptr;
  std::vector<int> outer;  // For each outer axis, its place in definition->Axes(), or -1.
  bool stored = true;      // Something outside the kernel needs it.

  Role RoleOn(size_t axis) const {
    if (outer[axis] < 0) return Role::kFollows;
    return static_cast<size_t>(outer[axis]) < definition->rank() ? Role::kKeeps : Role::kReduces;
  }
  // Whether it reduces across some outer axis.
  bool Spans() const;
};

// Shared outer axes and ordered stages. At each point of the outer axes, a stage reads only that
// point's part of earlier stages, which therefore stays in registers or a thread's scratch.
//
// An outer axis is "spanned" if some stage reduces across it. The kernel then works in chunks of
// those axes, and a last step combines the chunks and runs the stages that follow.
struct Kernel {
  Indices extents;
  std::vector<Stage> stages;
  std::vector<std::string> refusals;  // Why neighbours are not part of it.

  ir::Context& context() const { return *stages[0].definition->buffer->context; }
  bool IsSpanned(size_t axis) const;
  bool HasReduction() const;
  // Then that is the first stage, and the others are maps that follow it point by point.
  bool HasScan() const { return stages[0].definition->scan.has_value(); }
  // The stage that a user has scheduled, if any. Those before it are computed inside its loops, and
  // those after it are maps that follow it point by point.
  const Stage* Scheduled() const;
  const Stage& Largest() const;
  const Stage* Find(const Buffer* buffer) const;
  // The axis becomes an inner loop of each stage that has it, which is always valid.
  void Demote(size_t axis);

  std::vector<const Buffer*> Reads() const;
  std::vector<const Buffer*> Writes() const;
};

Kernel KernelOf(const Definition& definition);

// Places in definition.Axes(), in the order that walks its largest tensor through memory.
std::vector<int> MemoryOrder(const Definition& definition);

}  // namespace tenfuse::hlir
