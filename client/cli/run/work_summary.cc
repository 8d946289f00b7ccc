#include "client/cli/run/work_summary.h"

#include <sched.h>

#include <iomanip>
#include <numeric>
#include <set>
#include <sstream>

#include "client/cli/common/messages.h"
#include "client/library/calls/work_report.h"

namespace cubind::cli {
namespace {

std::string InSeconds(int64_t microseconds) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(1)
       << static_cast<double>(microseconds) / 1e6 << " s";
  return text.str();
}

// A daemon runs this many compiles at once, unless it is configured otherwise.
unsigned UsableCores() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

}  // namespace

void WorkSummary::Add(int64_t duration, const std::string& other_numbers) {
  using Outcome = client::WorkReport::Outcome;
  WorkSpan span = {.duration = duration};
  int kind = 0;
  int number = 0;
  std::istringstream fields(other_numbers);
  fields >> kind >> number >> span.began >> span.front_end >>
      span.serial_cost >> span.parallel_cost >> span.key >> span.process >>
      span.rank;
  if (!fields || kind < 1 || kind > static_cast<int>(WorkKind::kLauncher))
    return;
  const auto outcome = static_cast<Outcome>(number);
  const bool was_made =
      outcome == Outcome::kStored || outcome == Outcome::kNotStored;
  span.kind = static_cast<WorkKind>(kind);
  span.outcome = outcome == Outcome::kHit ? WorkSpan::kHit
                 : was_made               ? WorkSpan::kMade
                                          : WorkSpan::kFailed;
  spans_.push_back(span);
  if (span.kind == WorkKind::kTrace || outcome == Outcome::kNotCached) return;
  ++(outcome == Outcome::kHit ? hits_ : runs_)[span.kind];
}

std::vector<std::string> WorkSummary::Lines() const {
  std::vector<std::string> lines;
  if (runs_.Sum() != 0) lines.push_back(TimeSpent());
  const uint64_t builds = runs_[WorkKind::kBuild];
  const uint64_t hits = hits_[WorkKind::kBuild];
  if (builds + hits != 0)
    lines.push_back(Count(builds, "build") + ", " + Count(hits, "build hit"));
  lines.push_back(HitsAndTimeSaved());
  return lines;
}

std::string WorkSummary::TimeSpent() const {
  using enum WorkKind;
  const TimeByActivity spent = WallTimeSpent(spans_);
  // For each activity, how many pieces of it ran. The front end has no count.
  const TimeByActivity runs = {
      0, static_cast<int64_t>(runs_[kKernel]),
      static_cast<int64_t>(runs_[kBuild] + runs_[kLauncher]),
      static_cast<int64_t>(runs_[kTuning]),
      static_cast<int64_t>(runs_[kGraph])};
  std::string line = InSeconds(std::reduce(spent.begin(), spent.end()));
  const char* separator = " spent: ";
  for (size_t i = 0; i < spent.size(); ++i) {
    if (spent[i] == 0 && runs[i] == 0) continue;
    line.append(separator).append(kActivities[i]);
    line += ' ' + InSeconds(spent[i]);
    if (runs[i] != 0) line += " (" + std::to_string(runs[i]) + ')';
    separator = ", ";
  }
  return line;
}

std::string WorkSummary::HitsAndTimeSaved() const {
  std::set<uint64_t> kernels;
  for (const WorkSpan& span : spans_) {
    if (span.kind == WorkKind::kKernel && span.outcome != WorkSpan::kFailed)
      kernels.insert(span.key);
  }
  std::string line = Count(kernels.size(), "kernel") + ", " +
                     Count(hits_[WorkKind::kKernel], "hit") + ", ";
  if (const uint64_t graphs = hits_[WorkKind::kGraph]; graphs != 0)
    line += Count(graphs, "graph") + " reused, ";
  if (const uint64_t tunings = hits_[WorkKind::kTuning]; tunings != 0)
    line += Count(tunings, "tuning result") + " reused, ";
  return line + InSeconds(WallTimeSaved(spans_, UsableCores()).Sum()) +
         " of compile time saved";
}

}  // namespace cubind::cli
