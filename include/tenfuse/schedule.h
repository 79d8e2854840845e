#pragma once

#include <tenfuse/variable.h>

#include <string>
#include <vector>

namespace tenfuse {

// How the loops of a Compute run. No step changes its result, beyond the grouping of a sum's terms.
// The steps are checked when Compute is given them. docs/schedules.md has the rules.
class Schedule {
 public:
  using Loop = const std::string&;

  // Names the loops: the result's axes, and then those of its reduction from the outermost in.
  explicit Schedule(const std::vector<std::string>& loops);

  Schedule& Split(Loop loop, int64_t factor, Loop outer, Loop inner);
  Schedule& Fuse(Loop outer, Loop inner, Loop fused);
  // The loops that are listed trade places, and the others stay.
  Schedule& Reorder(const std::vector<std::string>& loops);

  Schedule& Vectorize(Loop loop);
  Schedule& Unroll(Loop loop);
  Schedule& Parallel(Loop loop);
  // To a GPU's "block", "thread.y" or "thread.x".
  Schedule& Bind(Loop loop, const std::string& to);

  // Each iteration of the loop first computes, or copies, the part of the tensor that it reads.
  Schedule& ComputeAt(const Variable& tensor, Loop loop);
  Schedule& Cache(const Variable& tensor, Loop loop);

  const std::string& ToString() const { return steps_; }
  const std::vector<Variable>& tensors() const { return tensors_; }

 private:
  Schedule& Add(std::string step, const std::vector<std::string>& loops,
                const std::string& more = "");

  std::string steps_;
  std::vector<Variable> tensors_;
};

}  // namespace tenfuse
