#pragma once

#include <optional>
#include <string>

namespace tenfuse::runtime {

// The processors that this process may use, by its affinity and its cgroups' quotas.
int DefaultThreadCount();

// The tightest quota, rounded up to whole processors. `root` stands for "/".
std::optional<int> CgroupCpuLimit(const std::string& root);

}  // namespace tenfuse::runtime
