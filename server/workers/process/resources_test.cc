#include "server/workers/process/resources.h"

#include "base/cgroups.h"
#include "server/common/testing.h"

namespace cubind {
namespace {

using ::testing::FieldsAre;

constexpr Resources kMachine = {.cpus = 64, .memory_bytes = 1'000'000};

TEST(WithinCgroups, TakesTheTightestLimitOfAllAncestors) {
  const TestFolder mount;
  mount.Write("job/cpu.max", "250000 100000\n");
  mount.Write("job/memory.max", "9000\n");
  mount.Write("job/step/cpu.max", "max 100000\n");
  mount.Write("job/step/memory.max", "5000\n");
  mount.Write("other/memory.max", "1\n");
  EXPECT_THAT(WithinCgroups(kMachine, "0::/job/step\n", mount.path()),
              FieldsAre(3, 5000));
}

TEST(MemoryCgroups, TasksOfOneJobHaveTheSameTightestCgroup) {
  const TestFolder mount;
  mount.Write("job/memory.max", "5000\n");
  mount.Write("job/one/memory.max", "max\n");
  mount.Write("job/two/memory.max", "5000\n");
  mount.Write("other/memory.max", "5000\n");
  const auto tightest = [&](std::string_view membership) {
    return Tightest(MemoryCgroups(membership, mount.path()));
  };
  EXPECT_THAT(tightest("0::/job/one"),
              FieldsAre(tightest("0::/job/two").id, 5000));
  EXPECT_NE(tightest("0::/job/one").id, tightest("0::/other").id);
  EXPECT_THAT(tightest("0::/"), FieldsAre(0, UINT64_MAX));
}

// A container sees its own group at the mount point, whatever the path says.
TEST(WithinCgroups, ReadsVersionOneInAContainer) {
  const TestFolder mount;
  mount.Write("cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  mount.Write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  mount.Write("memory/memory.limit_in_bytes", "7000\n");
  EXPECT_THAT(WithinCgroups(kMachine, "4:memory:/pod/a\n2:cpu,cpuacct:/pod/a\n",
                            mount.path()),
              FieldsAre(1, 7000));
}

TEST(WithinCgroups, NoLimitLeavesTheMachine) {
  const TestFolder mount;
  mount.Write("cpu/cpu.cfs_quota_us", "-1\n");
  mount.Write("cpu/cpu.cfs_period_us", "100000\n");
  mount.Write("memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_THAT(
      WithinCgroups(kMachine, "4:memory:/\n1:cpu:/\n0::/\n", mount.path()),
      FieldsAre(64, 1'000'000));
}

}  // namespace
}  // namespace cubind
