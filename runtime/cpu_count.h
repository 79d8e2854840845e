#pragma once

#include <optional>
#include <string>

namespace tenfuse::runtime {

// For 0, the processors that this process may use, by its affinity and its cgroups' quotas.
// `user` names the caller in errors.
int ThreadCount(std::string_view user, int asked);

// The tightest quota, rounded up to whole processors. `root` stands for "/".
std::optional<int> CgroupCpuLimit(const std::string& root);

}  // namespace tenfuse::runtime
