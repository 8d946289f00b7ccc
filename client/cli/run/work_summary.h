#ifndef CUBIND_CLIENT_CLI_RUN_WORK_SUMMARY_H_
#define CUBIND_CLIENT_CLI_RUN_WORK_SUMMARY_H_

#include <cstdint>
#include <string>
#include <vector>

#include "base/wall_time.h"

namespace cubind::cli {

// The figures in the summary of `cubind run`.
class WorkSummary {
 public:
  // Takes a "work" line of the tally. One that is damaged is ignored.
  void Add(int64_t duration, const std::string& other_numbers);

  // Where the time went, if there was a miss; the builds, if there were any;
  // and last the hits and the time saved.
  std::vector<std::string> Lines() const;

 private:
  std::string TimeSpent() const;
  std::string HitsAndTimeSaved() const;

  std::vector<WorkSpan> spans_;
  ByKind<uint64_t> hits_;
  ByKind<uint64_t> runs_;  // Those that failed too.
};

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_RUN_WORK_SUMMARY_H_
