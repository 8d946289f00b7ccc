// Finds the fastest candidate by timing all in rounds, and dropping those that
// cannot win. The plug-in's _race.py follows the same rules.

#ifndef CUBIND_CLIENT_LAUNCH_RACE_H_
#define CUBIND_CLIENT_LAUNCH_RACE_H_

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace cubind::client {

// Knows nothing of GPUs. All times are in microseconds.
class Race {
 public:
  // Launches the candidate at `index` so many times, and returns their times.
  // No times mean that it failed, and it then leaves the race.
  using Measure = std::function<std::vector<double>(size_t index, int count)>;

  explicit Race(Measure measure) : measure_(std::move(measure)) {}

  // Times a candidate briefly.
  void Enter(size_t index);

  // Returns the winner, or nothing if every candidate has failed.
  std::optional<size_t> Run();

  // The median of a candidate that has not failed. Nothing for any other.
  std::optional<double> TimeOf(size_t index) const;

 private:
  struct Candidate {
    double Median() const;
    // The samples between which the true median lies, with a confidence of
    // about 99%.
    std::pair<double, double> Bounds() const;
    int LaunchesIn(double microseconds) const;
    int LaunchesLeft() const;

    // The best time on entry. The GPU may have been idle then, so this can only
    // speak for a candidate: it is dropped for what it shows in the rounds.
    double first = 0;
    std::vector<double> samples;  // Sorted.
  };

  // Returns the winner among `left`, or nothing as soon as one of them fails.
  std::optional<size_t> RunRounds(std::vector<size_t> left);
  void TakeTurn(size_t index, double scale);
  size_t Leader(const std::vector<size_t>& indices) const;
  bool CanWin(const Candidate& candidate, const Candidate& leader,
              size_t round) const;

  const Measure measure_;
  std::map<size_t, Candidate> candidates_;  // Those that have not failed.
};

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LAUNCH_RACE_H_
