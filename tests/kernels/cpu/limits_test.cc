// The system's limits, read from files that imitate the kernel's.
#include "kernels/base/os_limits_posix.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

constexpr int64_t kMiB = 1 << 20;

class LimitsTest : public testing::Test {
 protected:
  LimitsTest() {
    root_.Write("proc/meminfo",
                "MemTotal: 67108864 kB\nMemFree: 1024 kB\nMemAvailable:   8388608 kB\n");
  }

  void Mount(const std::string& groups, const std::string& mounts) {
    root_.Write("proc/self/cgroup", groups);
    root_.Write("proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + mounts);
  }
  void Set(const std::string& file, const std::string& text) {
    root_.Write("sys/fs/cgroup/" + file, text + "\n");
  }
  static std::string MiB(int64_t count) { return std::to_string(count * kMiB); }

  std::optional<double> Quota() const { return ReadProcessorQuota(root_.path()); }
  std::optional<int64_t> Room() const { return ReadMemoryRoom(root_.path()); }

  const ScratchFolder root_;
};

TEST_F(LimitsTest, WithoutGroupsTheMachineIsTheLimit) {
  EXPECT_EQ(Quota(), std::nullopt);
  EXPECT_EQ(Room(), 8192 * kMiB);
  EXPECT_EQ(ReadMemoryRoom(root_.path() / "absent"), std::nullopt);
}

TEST_F(LimitsTest, InVersionTwoTheTightestGroupCounts) {
  Mount("0::/pod/app\n", "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
  Set("pod/app/cpu.max", "max 100000");
  Set("pod/app/memory.max", "max");
  EXPECT_EQ(Quota(), std::nullopt);
  EXPECT_EQ(Room(), 8192 * kMiB);

  Set("pod/cpu.max", "100000 50000");
  Set("pod/memory.max", MiB(1000));
  Set("pod/memory.current", MiB(900));
  Set("pod/memory.stat", "file 1\ninactive_file " + MiB(200) + "\nactive_file " + MiB(100));
  EXPECT_EQ(Quota(), 2);
  EXPECT_EQ(Room(), 400 * kMiB);

  Set("pod/app/cpu.max", "50000 100000");
  Set("pod/app/memory.high", MiB(300));
  Set("pod/app/memory.current", MiB(310));
  EXPECT_EQ(Quota(), 0.5);
  EXPECT_EQ(Room(), 0);
}

TEST_F(LimitsTest, InVersionOneAContainersOwnGroupIsMountedAsTheTop) {
  Mount("5:cpuset:/other\n4:memory:/docker/1f\n2:cpu,cpuacct:/docker/1f\n0::/\n",
        "31 22 0:27 /docker/1f /sys/fs/cgroup/cpu\\040time ro - cgroup cgroup rw,cpu,cpuacct\n"
        "32 22 0:28 /docker/1f /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
  Set("cpu time/cpu.cfs_quota_us", "-1");
  Set("cpu time/cpu.cfs_period_us", "100000");
  Set("memory/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_EQ(Quota(), std::nullopt);
  EXPECT_EQ(Room(), 8192 * kMiB);

  Set("cpu time/cpu.cfs_quota_us", "200000");
  Set("memory/memory.usage_in_bytes", MiB(112));
  Set("memory/memory.stat", "inactive_file 1\nhierarchical_memory_limit " + MiB(512) +
                                "\ntotal_inactive_file " + MiB(100));
  EXPECT_EQ(Quota(), 2);
  EXPECT_EQ(Room(), 500 * kMiB);
  Set("memory/memory.limit_in_bytes", MiB(212));
  EXPECT_EQ(Room(), 200 * kMiB);
}

TEST_F(LimitsTest, ResourceLimitsCountWhatIsMappedAlready) {
  root_.Write("proc/self/status", "VmPeak:\t 9 kB\nVmSize:\t  102400 kB\nVmData:\t   51200 kB\n");
  const auto limit = [&](const std::string& data, const std::string& space) {
    root_.Write("proc/self/limits", "Max data size     " + data + "    unlimited    bytes\n" +
                                        "Max address space " + space + "    unlimited    bytes\n");
    return Room();
  };
  EXPECT_EQ(limit("unlimited", "unlimited"), 8192 * kMiB);
  EXPECT_EQ(limit("unlimited", MiB(400)), 300 * kMiB);
  EXPECT_EQ(limit(MiB(200), MiB(400)), 150 * kMiB);
}

}  // namespace
}  // namespace glyd
