#include "runtime/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>

#include "runtime/thread_pool.h"
#include "support/check.h"

namespace tenfuse::runtime {
namespace {

// Version 2 has "quota period" in one file, and version 1 has two files. No limit is "max" or -1.
std::optional<int> QuotaOf(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream(folder + "/cpu.max") >> quota >> period;
  std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
  std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  if (quota <= 0 || period <= 0) return {};
  return static_cast<int>((quota + period - 1) / period);
}

}  // namespace

std::optional<int> CgroupCpuLimit(const std::string& root) {
  std::optional<int> limit;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is "id:controllers:path". Version 2 lists no controllers.
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && fmt::format(",{},", controllers).find(",cpu,") == std::string::npos)
      continue;
    const std::string mount = fmt::format("{}/sys/fs/cgroup/{}", root, controllers);
    for (std::filesystem::path group = path;; group = group.parent_path()) {
      if (const auto quota = QuotaOf(mount + group.string()))
        limit = std::min(limit.value_or(*quota), *quota);
      if (!group.has_relative_path()) break;
    }
  }
  return limit;
}

int ThreadCount(std::string_view user, int asked) {
  if (asked < 0 || asked > kMaxThreads)
    Fail("{}: threads must be in [1, {}], or 0 for the default, got {}", user, kMaxThreads, asked);
  if (asked > 0) return asked;
  std::array<cpu_set_t, 8> allowed{};  // Room for 8192 processors.
  sched_getaffinity(0, sizeof allowed, allowed.data());
  const int count = std::max(CPU_COUNT_S(sizeof allowed, allowed.data()), 1);
  return std::min(count, CgroupCpuLimit("").value_or(count));
}

}  // namespace tenfuse::runtime
