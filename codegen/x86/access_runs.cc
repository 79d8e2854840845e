#include "codegen/x86/access_runs.h"

namespace tenfuse::codegen {

AccessRuns::Key AccessRuns::KeyOf(ir::Expr access) {
  return {access->buffer, (access.offset() - ConstantTerm(access.offset())).node()};
}

void AccessRuns::Add(ir::Expr access) {
  by_constant_[KeyOf(access)][ConstantTerm(access.offset())] = access;
}

std::vector<ir::Expr> AccessRuns::RunOf(ir::Expr access) const {
  const auto group = by_constant_.find(KeyOf(access));
  int64_t at = ConstantTerm(access.offset());
  if (group == by_constant_.end() || !group->second.contains(at)) return {access};
  while (group->second.contains(at - 1)) --at;
  std::vector<ir::Expr> run;
  for (; group->second.contains(at); ++at) run.push_back(group->second.at(at));
  return run;
}

std::span<const ir::Expr> QuadOf(std::span<const ir::Expr> run, ir::Expr access) {
  const auto place = static_cast<size_t>(std::ranges::find(run, access) - run.begin());
  return run.subspan(std::min(place / 4 * 4, run.size() - 4), 4);
}

}  // namespace tenfuse::codegen
