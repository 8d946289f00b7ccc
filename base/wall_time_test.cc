#include "base/wall_time.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace cubind {
namespace {

using enum WorkKind;
using Job = std::vector<WorkSpan>;

// A kernel's or a build's cost can run on any core, and any other cannot.
WorkSpan Hit(uint64_t key, int64_t began, int64_t duration, int64_t cost,
             WorkKind kind = kKernel) {
  WorkSpan span = {.kind = kind, .began = began, .duration = duration};
  (kind == kKernel || kind == kBuild ? span.parallel_cost : span.serial_cost) =
      cost;
  span.key = key;
  return span;
}

WorkSpan Made(uint64_t key, int64_t began, int64_t duration,
              WorkKind kind = kKernel) {
  WorkSpan span = Hit(key, began, duration, 0, kind);
  span.outcome = WorkSpan::kMade;
  return span;
}

WorkSpan InRank(uint64_t rank, WorkSpan span) {
  span.rank = span.process = rank;
  return span;
}

int64_t Saved(const Job& job, unsigned cores = 8) {
  return WallTimeSaved(job, cores).Sum();
}

TEST(WallTimeTest, HitsInTurnSaveTheirCostLessTheirOwnTime) {
  EXPECT_EQ(Saved({Hit(1, 0, 10, 500), Hit(2, 10, 10, 300)}), 780);
  EXPECT_EQ(Saved({Hit(1, 0, 600, 500), Hit(2, 700, 10, 300)}), 290);
}

TEST(WallTimeTest, AResultSavesOnceAndNotAtAllIfTheJobMadeIt) {
  EXPECT_EQ(Saved({Hit(1, 0, 10, 500), Hit(1, 50, 10, 500)}), 490);
  EXPECT_EQ(Saved({Made(1, 0, 500), InRank(2, Hit(1, 600, 10, 500))}), 0);
  EXPECT_EQ(Saved({Made(0, 0, 500), Hit(0, 600, 10, 500)}), 490);
}

TEST(WallTimeTest, HitsThatOverlapShareTheCores) {
  const Job job = {Hit(1, 0, 10, 600), Hit(2, 0, 10, 600), Hit(3, 0, 10, 600)};
  EXPECT_EQ(Saved(job, 8), 590);
  EXPECT_EQ(Saved(job, 2), 890);
  EXPECT_EQ(Saved(job, 1), 1790);
}

TEST(WallTimeTest, CandidatesShareTheCoresThoughTheirHitsDoNotOverlap) {
  EXPECT_EQ(Saved({Made(9, 0, 999, kTuning), Hit(1, 10, 10, 600),
                   Hit(2, 30, 10, 600)}),
            580);
}

TEST(WallTimeTest, RanksRunSideBySide) {
  EXPECT_EQ(Saved({Hit(7, 0, 10, 110), InRank(1, Hit(1, 100, 10, 500)),
                   InRank(2, Hit(2, 200, 10, 300))}),
            100 + 490);
}

TEST(WallTimeTest, AGraphsCostIncludesItsKernelsButNotTheirTuning) {
  const ByKind<int64_t> saved =
      WallTimeSaved(Job{Hit(1, 0, 100, 5000, kTrace),
                        Hit(2, 10, 80, 4000, kGraph), Hit(3, 20, 10, 900),
                        Hit(4, 40, 10, 210, kTuning), Hit(3, 200, 10, 900)},
                    8);
  EXPECT_EQ(saved[kGraph], 4900);
  EXPECT_EQ(saved[kTuning], 200);
  EXPECT_EQ(saved[kKernel], 0);
}

TEST(WallTimeTest, EachMomentIsSpentOnTheInnermostActivity) {
  WorkSpan kernel = Made(1, 100, 300);
  kernel.front_end = 50;
  EXPECT_EQ(
      WallTimeSpent(Job{kernel, kernel, Made(2, 350, 100, kLauncher),
                        Made(3, 90, 610, kTuning), Made(4, 0, 1000, kGraph)}),
      (TimeByActivity{50, 250, 50, 260, 390}));
}

TEST(WallTimeTest, RandomJobsKeepTheBoundsInAnyOrder) {
  std::mt19937 random(18);
  const auto below = [&](int limit) { return int64_t(random() % limit); };
  for (int round = 0; round < 500; ++round) {
    Job job;
    int64_t costs = 0;
    for (int i = 0, count = below(30); i < count; ++i) {
      // No two end together, since the first hit of a key is the one to count.
      WorkSpan span = Hit(below(20), below(30) * 32, below(9) * 32 + i + 1,
                          below(2000), static_cast<WorkKind>(1 + below(6)));
      span.outcome = static_cast<WorkSpan::Outcome>(below(9) / 7);
      costs += span.serial_cost + span.parallel_cost;
      job.push_back(InRank(below(3), span));
    }
    const int64_t saved = Saved(job);
    const TimeByActivity spent = WallTimeSpent(job);
    EXPECT_GE(saved, 0);
    EXPECT_LE(saved, costs);
    EXPECT_GE(std::ranges::min(spent), 0);
    EXPECT_LE(std::reduce(spent.begin(), spent.end()), 40 * 32);
    std::ranges::shuffle(job, random);
    EXPECT_EQ(Saved(job), saved);
    EXPECT_EQ(WallTimeSpent(job), spent);
  }
}

}  // namespace
}  // namespace cubind
