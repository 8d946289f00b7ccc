#ifndef CUBIND_SERVER_BUILDS_WORK_REPORTS_H_
#define CUBIND_SERVER_BUILDS_WORK_REPORTS_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "proto/service.pb.h"
#include "server/claims/claims.h"
#include "server/common/identity.h"
#include "server/diagnostics/journal/journal.h"

namespace cubind {

// Answers Report calls: it counts what clients say of their own work, and puts
// that in the journal. Only the counters depend on the kind of work.
// Thread-safe.
class WorkReports {
 public:
  // The arguments must outlive this.
  WorkReports(Claims& claims, Journal& journal)
      : claims_(claims), journal_(journal) {}

  absl::StatusOr<v1::ReportResponse> Add(const Caller& caller,
                                         const v1::WorkReport& report);

  void Report(v1::StatsResponse& stats) const;

 private:
  using Causes = std::map<std::string, uint64_t>;

  void CountBuild(const v1::WorkReport& report);
  absl::StatusOr<Journal::Record> RecordOf(const Caller& caller,
                                           const v1::WorkReport& report) const;
  // Gives the journal the report that is stored under `key`, if there is one.
  void AddStoredReport(const Caller& caller, std::string_view key);

  Claims& claims_;
  Journal& journal_;

  mutable Mutex mutex_;
  uint64_t hits_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t worked_microseconds_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t saved_microseconds_ ABSL_GUARDED_BY(mutex_) = 0;
  Causes unchanged_ ABSL_GUARDED_BY(mutex_);
  Causes not_stored_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubind

#endif  // CUBIND_SERVER_BUILDS_WORK_REPORTS_H_
