#include <tenfuse/schedule.h>

#include <algorithm>

#include "support/check.h"

namespace tenfuse {

Schedule::Schedule(const std::vector<std::string>& loops) { Add("loops", loops); }

// The program keeps the steps as words, which hlir/manual/nest.cc reads.
Schedule& Schedule::Add(std::string step, const std::vector<std::string>& loops,
                        const std::string& more) {
  for (const std::string& loop : loops) {
    const auto is_plain = [](char c) { return c < 0 || std::isalnum(c) || c == '_' || c == '.'; };
    if (loop.empty() || !std::ranges::all_of(loop, is_plain))
      Fail("schedule: a loop's name has letters, digits, '_' and '.', got '{}'", loop);
    step += " " + loop;
  }
  steps_ += (steps_.empty() ? "" : "; ") + step + (more.empty() ? "" : " " + more);
  return *this;
}

Schedule& Schedule::Split(Loop loop, int64_t factor, Loop outer, Loop inner) {
  return Add("split", {loop, outer, inner}, std::to_string(factor));
}
Schedule& Schedule::Fuse(Loop outer, Loop inner, Loop fused) {
  return Add("fuse", {outer, inner, fused});
}
Schedule& Schedule::Reorder(const std::vector<std::string>& loops) { return Add("reorder", loops); }
Schedule& Schedule::Vectorize(Loop loop) { return Add("vectorize", {loop}); }
Schedule& Schedule::Unroll(Loop loop) { return Add("unroll", {loop}); }
Schedule& Schedule::Parallel(Loop loop) { return Add("parallel", {loop}); }
Schedule& Schedule::Bind(Loop loop, const std::string& to) { return Add("bind", {loop, to}); }

Schedule& Schedule::ComputeAt(const Variable& tensor, Loop loop) {
  Add("compute_at", {loop}).tensors_.push_back(tensor);
  return *this;
}
Schedule& Schedule::Cache(const Variable& tensor, Loop loop) {
  Add("cache", {loop}).tensors_.push_back(tensor);
  return *this;
}

}  // namespace tenfuse
