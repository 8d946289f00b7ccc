#include "client/launch/race.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace cubind::client {
namespace {

constexpr double kWarmUp = 10'000;
// The most that one candidate gets, which is what exhaustive timing gives all.
constexpr double kBudget = 20'000;
// What a launch costs besides its kernel, mostly to flush the L2 cache.
constexpr double kOverhead = 40;
// A candidate's time and launches in the first round. Both grow in each later
// round.
constexpr double kFirstSlice = 1'500;
constexpr int kFirstCount = 3;
constexpr double kGrowth = 1.4;
constexpr int kMinSamples = 5;
// By how much a candidate must surely trail the leader to be dropped, round by
// round. The negative margins end ties: they also drop a candidate that surely
// does not lead by that much.
constexpr std::array kMargins = {0.5, 0.1, 0.03, 0.0, -0.005, -0.01};

}  // namespace

double Race::Candidate::Median() const {
  return samples.empty() ? first : samples[samples.size() / 2];
}

std::pair<double, double> Race::Candidate::Bounds() const {
  const auto count = static_cast<double>(samples.size());
  const auto outside =
      static_cast<size_t>(std::max(0.0, count / 2 - 1.3 * std::sqrt(count)));
  return {samples[outside], samples[samples.size() - 1 - outside]};
}

int Race::Candidate::LaunchesIn(double microseconds) const {
  // By the best time, so that a disturbed candidate does not get fewer too.
  const double best = samples.empty() ? first : std::min(first, samples[0]);
  return static_cast<int>(microseconds / (best + kOverhead));
}

int Race::Candidate::LaunchesLeft() const {
  return std::max(LaunchesIn(kBudget), kMinSamples) -
         static_cast<int>(samples.size());
}

void Race::Enter(size_t index) {
  // The very first launch may include loading the kernel.
  const std::vector<double> times = measure_(index, 2);
  if (!times.empty()) candidates_[index].first = std::ranges::min(times);
}

std::optional<size_t> Race::Run() {
  // A candidate that fails may have beaten others, so all then start again.
  while (!candidates_.empty()) {
    std::vector<size_t> all;
    for (const auto& [index, candidate] : candidates_) all.push_back(index);
    if (const std::optional<size_t> winner = RunRounds(std::move(all)))
      return winner;
  }
  return std::nullopt;
}

std::optional<double> Race::TimeOf(size_t index) const {
  const auto found = candidates_.find(index);
  if (found == candidates_.end()) return std::nullopt;
  return found->second.Median();
}

std::optional<size_t> Race::RunRounds(std::vector<size_t> left) {
  if (left.size() > 1) {
    // An idle GPU lowers its clocks, which would slow whoever comes first.
    const size_t fastest = Leader(left);
    const int count = candidates_.at(fastest).LaunchesIn(kWarmUp);
    if (count > 0 && measure_(fastest, count).empty()) {
      candidates_.erase(fastest);
      return std::nullopt;
    }
  }
  const auto has_launches_left = [&](size_t index) {
    return candidates_.at(index).LaunchesLeft() > 0;
  };
  for (size_t round = 0;
       left.size() > 1 && std::ranges::any_of(left, has_launches_left);
       ++round) {
    for (const size_t index : left) {
      TakeTurn(index, std::pow(kGrowth, round));
      if (!candidates_.contains(index)) return std::nullopt;
    }
    const size_t leader = Leader(left);
    std::erase_if(left, [&](size_t index) {
      return index != leader &&
             !CanWin(candidates_.at(index), candidates_.at(leader), round);
    });
    // So that a drift of the clocks favors nobody.
    std::ranges::reverse(left);
  }
  return Leader(left);
}

void Race::TakeTurn(size_t index, double scale) {
  Candidate& candidate = candidates_.at(index);
  const int wanted =
      std::min(candidate.LaunchesIn(kFirstSlice * scale),
               static_cast<int>(std::lround(kFirstCount * scale)));
  // With a single launch, one disturbance could drop a long kernel.
  const int count = std::min(std::max(wanted, 2), candidate.LaunchesLeft());
  if (count <= 0) return;
  const std::vector<double> times = measure_(index, count);
  if (times.empty()) {
    candidates_.erase(index);
    return;
  }
  candidate.samples.insert(candidate.samples.end(), times.begin(), times.end());
  std::ranges::sort(candidate.samples);
}

size_t Race::Leader(const std::vector<size_t>& indices) const {
  return std::ranges::min(indices, {}, [&](size_t index) {
    return candidates_.at(index).Median();
  });
}

bool Race::CanWin(const Candidate& candidate, const Candidate& leader,
                  size_t round) const {
  // A long kernel's few samples do not show its spread.
  const double margin = kMargins[std::min(
      {round, (candidate.samples.size() + 1) / 2, kMargins.size() - 1})];
  double best = candidate.Bounds().first;
  if (margin > 0) best = std::min(best, candidate.first);
  return best < leader.Bounds().second * (1 + margin);
}

}  // namespace cubind::client
