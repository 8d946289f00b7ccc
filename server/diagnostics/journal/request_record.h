#ifndef CUBIND_SERVER_DIAGNOSTICS_JOURNAL_REQUEST_RECORD_H_
#define CUBIND_SERVER_DIAGNOSTICS_JOURNAL_REQUEST_RECORD_H_

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/stopwatch.h"
#include "proto/service.pb.h"
#include "server/common/identity.h"
#include "server/diagnostics/journal/journal.h"

namespace cubind {

// Collects the facts about one request for the log, the metrics and the
// journal.
class RequestRecord {
 public:
  RequestRecord(const v1::CompileRequest& request, const Caller& caller);

  const std::string& kernel_name() const { return record_.event.name(); }

  void NotePlan(std::function<v1::Makeup()> describe);
  void NoteWork(absl::Time began, absl::Duration took);

  // Logs the request. `status` is its error, if it has one.
  Journal::Record Finish(const v1::CompileResponse& reply,
                         const absl::Status& status) &&;

 private:
  const Stopwatch time_;
  Journal::Record record_;
};

// The record of work that a client has just ended. `key` is the cache's key for
// its value, in hexadecimal.
Journal::Record RecordOfWork(const v1::WorkReport& report, const Caller& caller,
                             const std::string& key);

}  // namespace cubind

#endif  // CUBIND_SERVER_DIAGNOSTICS_JOURNAL_REQUEST_RECORD_H_
