#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "runtime/cpu_count.h"
#include "runtime/memory.h"
#include "runtime/thread_pool.h"

namespace tenfuse::runtime {
namespace {

TEST(ThreadPool, EachTaskRunsOnceWhileCallersCompete) {
  const auto call_often = [] {
    for (int round = 0; round < 2000; ++round) {
      const int threads = 1 + round % 5;
      std::vector<std::atomic<int>> runs(round % 101);
      ParallelFor(std::ssize(runs), threads, [&](int thread, int64_t begin, int64_t end) {
        EXPECT_LT(thread, threads);
        for (int64_t i = begin; i < end; ++i) ++runs[i];
      });
      ASSERT_EQ(std::count(runs.begin(), runs.end(), 1), std::ssize(runs));
    }
  };
  const std::jthread other(call_often);
  call_often();
}

TEST(ThreadPool, ASleepingWorkerWakes) {
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    std::atomic<int> arrived = 0;
    // Neither task ends before the other starts, so one thread cannot do both.
    ParallelFor(2, 2, [&](int, int64_t, int64_t) {
      ++arrived;
      while (arrived < 2) std::this_thread::yield();
    });
    EXPECT_EQ(arrived, 2);
  }
}

TEST(Memory, AReleasedBlockIsReusedForANearbySize) {
  Allocation block = Allocate(1'000'000);
  const auto first = reinterpret_cast<uintptr_t>(block.get());
  EXPECT_EQ(first % kAlignment, 0U);
  block.reset();
  EXPECT_EQ(reinterpret_cast<uintptr_t>(Allocate(1'000'100).get()), first);
}

int64_t ResidentBytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize();
}

TEST(Memory, ATensorThatKeepsGrowingLeavesNoTrail) {
  constexpr int64_t kLargest = 32 << 20;
  const int64_t before = ResidentBytes();
  Allocation last;
  for (int64_t bytes = 1 << 20; bytes <= kLargest; bytes += 1 << 20) {
    last = Allocate(bytes);
    std::fill_n(last.get(), bytes, 1);
  }
  EXPECT_LT(ResidentBytes() - before, 3 * kLargest);
}

class Cgroups : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }
  void Write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text;
  }
  std::string root_ = testing::TempDir() + "tenfuse_cgroups_" + std::to_string(getpid());
};

TEST_F(Cgroups, TheTightestAncestorDecides) {
  Write("/proc/self/cgroup", "0::/pod/app\n");
  Write("/sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
  EXPECT_EQ(CgroupCpuLimit(root_), std::nullopt);
  Write("/sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  Write("/sys/fs/cgroup/cpu.max", "800000 100000\n");
  EXPECT_EQ(CgroupCpuLimit(root_), 3);
}

TEST_F(Cgroups, VersionOneInAContainerThatSeesOnlyItsOwnGroup) {
  Write("/proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n");
  Write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  Write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(CgroupCpuLimit(root_), std::nullopt);
  Write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(CgroupCpuLimit(root_), 1);
}

}  // namespace
}  // namespace tenfuse::runtime
