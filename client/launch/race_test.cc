#include "client/launch/race.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <random>
#include <utility>
#include <vector>

namespace cubind::client {
namespace {

// The standard fixes the engine's numbers, but not those of its distributions.
double Uniform(std::mt19937& random) { return random() / 4294967296.0; }

std::optional<size_t> WinnerOf(size_t count, Race::Measure measure) {
  Race race(std::move(measure));
  for (size_t index = 0; index < count; ++index) race.Enter(index);
  return race.Run();
}

TEST(RaceTest, NoisyTimingsGiveAGoodWinnerInLessTime) {
  double chosen = 0, best = 0, spent = 0, exhaustive = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const double base = 20 + 500 * Uniform(random) * Uniform(random);
    std::vector<double> truth(16);
    for (double& time : truth)
      time = base * (1 + 3 * Uniform(random) * Uniform(random));
    const auto measure = [&](size_t index, int count) {
      std::vector<double> times(count);
      for (double& time : times) {
        time = truth[index] * (0.97 + 0.06 * Uniform(random));
        spent += time;
        if (Uniform(random) < 0.05) time *= 3;
      }
      return times;
    };
    const double time = truth[WinnerOf(truth.size(), measure).value()];
    const double least = std::ranges::min(truth);
    EXPECT_LE(time, least * 1.05) << "seed " << seed;
    chosen += time;
    best += least;
    for (const double each : truth)
      exhaustive += std::min(200 * each, 20'000.0);
  }
  EXPECT_LE(chosen, best * 1.005);
  EXPECT_LE(spent, exhaustive / 3);
}

TEST(RaceTest, ASlowEntryDropsNobody) {
  bool is_first = true;
  const auto measure = [&](size_t index, int count) {
    const double time = is_first ? 1000 : 100.0 + 10 * index;
    is_first = false;
    return std::vector<double>(count, time);
  };
  EXPECT_EQ(WinnerOf(4, measure), 0);
}

TEST(RaceTest, ACandidateThatFailsAtAnyPointLeavesTheRace) {
  for (int good_calls = 0; good_calls < 4; ++good_calls) {
    int calls = 0;
    const auto measure = [&](size_t index, int count) {
      if (index == 0 && calls++ == good_calls) return std::vector<double>();
      return std::vector<double>(count, 100.0 + index);
    };
    EXPECT_EQ(WinnerOf(3, measure), 1) << good_calls;
  }
}

TEST(RaceTest, HasNoWinnerIfAllFail) {
  const auto measure = [](size_t, int) { return std::vector<double>(); };
  EXPECT_EQ(WinnerOf(3, measure), std::nullopt);
}

TEST(RaceTest, EndsWithTimesOfZero) {
  const auto measure = [](size_t, int count) {
    return std::vector<double>(count, 0.0);
  };
  EXPECT_TRUE(WinnerOf(3, measure).has_value());
}

}  // namespace
}  // namespace cubind::client
