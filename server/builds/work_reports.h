#ifndef CUBIND_SERVER_BUILDS_WORK_REPORTS_H_
#define CUBIND_SERVER_BUILDS_WORK_REPORTS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "proto/service.pb.h"
#include "server/claims/claims.h"
#include "server/common/identity.h"
#include "server/diagnostics/journal/journal.h"

namespace cubind {

// Answers Report calls: it turns what clients say of their own work into
// events, and counts the causes for which builds are not cached. Thread-safe.
class WorkReports {
 public:
  // The references must outlive this. `on_event` must give the record to the
  // journal before it returns.
  WorkReports(Claims& claims, Journal& journal,
              std::function<void(Journal::Record)> on_event)
      : claims_(claims), journal_(journal), on_event_(std::move(on_event)) {}

  absl::StatusOr<v1::ReportResponse> Add(const Caller& caller,
                                         const v1::WorkReport& report);

  void Report(v1::StatsResponse& stats) const;

 private:
  using Causes = std::map<std::string, uint64_t>;

  void CountBuild(const v1::WorkReport& report);
  absl::StatusOr<Journal::Record> RecordOf(const Caller& caller,
                                           const v1::WorkReport& report) const;
  // Gives the journal the stored reports that a miss names.
  void AddStoredReports(const Caller& caller, const v1::WorkReport& miss);
  void AddStoredReport(const Caller& caller, std::string_view key,
                       bool may_fetch);

  Claims& claims_;
  Journal& journal_;
  const std::function<void(Journal::Record)> on_event_;

  mutable Mutex mutex_;
  Causes unchanged_ ABSL_GUARDED_BY(mutex_);
  Causes not_stored_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubind

#endif  // CUBIND_SERVER_BUILDS_WORK_REPORTS_H_
