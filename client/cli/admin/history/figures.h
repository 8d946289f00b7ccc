// The figures of `cubind report`, which its page and its JSON both show. Times
// are in microseconds.
#ifndef CUBIND_CLIENT_CLI_ADMIN_HISTORY_FIGURES_H_
#define CUBIND_CLIENT_CLI_ADMIN_HISTORY_FIGURES_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/wall_time.h"
#include "proto/admin.pb.h"

namespace cubind::admin {

struct Figures {
  struct Totals {
    ByKind<v1::WorkCounts> counts;
    ByKind<int64_t> saved;
    TimeByActivity spent = {};
  };

  struct Job {
    std::string name;
    std::string identity;
    std::set<std::string> hosts;
    int64_t began = 0;  // Since 1970.
    Totals totals;
    // By rank, in numerical order. It omits the processes that have none.
    std::vector<std::pair<std::string, Totals>> ranks;
  };

  // All work of one kind and name, such as a kernel's candidates.
  struct Group {
    WorkKind kind = WorkKind::kKernel;
    std::string name;
    ByKind<v1::WorkCounts> counts;  // Only `kind` has any.
    std::set<std::string> keys;
    std::set<std::string> targets;
    std::set<std::string> engines;
    std::set<std::string> causes;  // Why results were not stored.
    std::vector<std::pair<std::string, uint64_t>> stages;
    uint64_t queued = 0;
    uint64_t longest = 0;
    std::string key_of_longest;

    const v1::WorkCounts& sums() const { return counts[kind]; }
  };

  struct Failure {
    WorkKind kind = WorkKind::kKernel;
    std::string name;
    std::string outcome;
    std::string message;

    auto operator<=>(const Failure&) const = default;
  };

  static Figures Of(const v1::HistoryResponse& history);

  // The times are sums over the jobs.
  Totals totals;
  ByKind<std::map<v1::Origin, uint64_t>> hits_by_origin;
  uint64_t starting_workers = 0;
  std::vector<Job> jobs;      // In the order of their starts.
  std::vector<Group> groups;  // The most expensive first.
  std::map<Failure, uint64_t> failures;
};

// docs/reference/observing.md describes it. `began` is counted from 1970.
std::string FiguresAsJson(const Figures& figures, int64_t began,
                          uint64_t length);

}  // namespace cubind::admin

#endif  // CUBIND_CLIENT_CLI_ADMIN_HISTORY_FIGURES_H_
