#include "server/compile/node_budget.h"

#include <deque>
#include <optional>

#include "server/common/testing.h"

namespace cubind {
namespace {

using BuildSlot = NodeBudget::BuildSlot;
using KernelSlot = NodeBudget::KernelSlot;

constexpr absl::Duration kNever = absl::InfiniteDuration();

template <typename Slot>
bool Starts(Slot& slot) {
  return slot.Await(absl::ZeroDuration());
}

class NodeBudgetTest : public testing::Test {
 protected:
  MemoryBudget memory_{100};
  NodeBudget budget_{{.cores = 4,
                      .machine_memory = 500,
                      .longest_compile = kNever,
                      .longest_absence = kNever},
                     memory_};
};

TEST_F(NodeBudgetTest, NoBuildPassesOneThatWaitsForMoreCores) {
  BuildSlot first(budget_, {.cores = 2});
  BuildSlot wide(budget_, {.cores = 3});
  BuildSlot narrow(budget_, {.cores = 1});
  EXPECT_TRUE(Starts(first));
  EXPECT_FALSE(Starts(wide));
  EXPECT_FALSE(Starts(narrow));
  first.Release();
  EXPECT_TRUE(Starts(wide));
  EXPECT_TRUE(Starts(narrow));
}

TEST_F(NodeBudgetTest, CountsWhatBuildsAndWorkersReallyUse) {
  BuildSlot first(budget_, {.memory = 30});
  BuildSlot second(budget_, {.memory = 30});
  ASSERT_TRUE(Starts(first));
  first.Hold(/*resident_bytes=*/80);
  EXPECT_FALSE(Starts(second));
  EXPECT_EQ(memory_.Unused(), 20);

  std::optional<MemoryBudget::Reservation> worker(std::in_place, memory_);
  worker->Resize(50);
  first.Hold(/*resident_bytes=*/10);
  EXPECT_FALSE(Starts(second));
  worker.reset();
  EXPECT_TRUE(Starts(second));
}

TEST_F(NodeBudgetTest, AFullCgroupHoldsUpOnlyItsOwnBuilds) {
  const NodeBudget::Demand confined = {
      .memory = 30, .cgroup = 7, .cgroup_memory = 20};
  BuildSlot first(budget_, confined);
  BuildSlot second(budget_, confined);
  BuildSlot other(budget_, {.memory = 30});
  EXPECT_TRUE(Starts(first));
  EXPECT_FALSE(Starts(second));
  EXPECT_TRUE(Starts(other));
  first.Release();
  EXPECT_TRUE(Starts(second));
}

TEST_F(NodeBudgetTest, BuildsInOtherPodsShareTheMachinesMemory) {
  const NodeBudget::Demand outside = {.memory = 200,
                                      .is_outside_daemons_cgroup = true};
  BuildSlot first(budget_, outside), second(budget_, outside),
      third(budget_, outside);
  EXPECT_TRUE(Starts(first));
  EXPECT_TRUE(Starts(second));
  EXPECT_FALSE(Starts(third));
  first.Hold(/*resident_bytes=*/200);
  EXPECT_EQ(memory_.Unused(), 100);
}

TEST_F(NodeBudgetTest, KernelsGetOneCoreAtOnceAndThenHalf) {
  std::deque<BuildSlot> builds;
  for (int i = 0; i < 8; ++i)
    EXPECT_EQ(Starts(builds.emplace_back(budget_, NodeBudget::Demand())),
              i < 4);
  KernelSlot first(budget_), second(budget_), third(budget_);
  EXPECT_TRUE(Starts(first));
  builds[0].Release();
  EXPECT_FALSE(Starts(second));
  builds[1].Release();
  EXPECT_FALSE(Starts(builds[4]));
  EXPECT_TRUE(Starts(second));
  builds[2].Release();
  EXPECT_FALSE(Starts(third));
  EXPECT_TRUE(Starts(builds[4]));
}

TEST_F(NodeBudgetTest, OneBuildOfAnySizeGetsTheNextFreeCore) {
  std::deque<KernelSlot> kernels;
  for (int i = 0; i < 5; ++i)
    EXPECT_EQ(Starts(kernels.emplace_back(budget_)), i < 4);
  BuildSlot huge(budget_, {.cores = 4, .memory = 1000});
  EXPECT_FALSE(Starts(huge));
  kernels.pop_front();
  EXPECT_FALSE(Starts(kernels.back()));
  EXPECT_TRUE(Starts(huge));
}

TEST_F(NodeBudgetTest, StuckThreadsDoNotKeepBuildsWaiting) {
  const absl::Duration soon = absl::Milliseconds(200);
  NodeBudget budget(
      {.cores = 1, .longest_compile = soon, .longest_absence = soon}, memory_);
  KernelSlot kernel(budget);
  ASSERT_TRUE(Starts(kernel));
  BuildSlot stuck(budget, {});
  BuildSlot next(budget, {});
  WaitUntil([&] { return Starts(stuck); });
  WaitUntil([&] { return Starts(next); });
}

}  // namespace
}  // namespace cubind
