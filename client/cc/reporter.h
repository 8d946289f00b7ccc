// Tells how a command ended: to the daemon, for its counters and its journal;
// to `cubind run`, for its summary; and to the file in CUBIND_CC_LOG.
#ifndef CUBIND_CLIENT_CC_REPORTER_H_
#define CUBIND_CLIENT_CC_REPORTER_H_

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/stopwatch.h"
#include "client/cc/words.h"
#include "client/library/calls/client.h"
#include "client/library/calls/work_calls.h"

namespace cubind::cc {

// Make it when the command starts. No failure to report affects the command.
class Reporter {
 public:
  // The key that a unit lacked, and what Recorder says of its inputs.
  struct Miss {
    std::string key;
    std::map<std::string, std::string> inputs;
  };

  explicit Reporter(Words words) : words_(std::move(words)) {}

  // Call this once the command is understood, and before all but NoteUnchanged.
  void SetUnit(std::string name) { unit_ = std::move(name); }

  void NoteHit(client::Client& client, std::string_view key, int origin,
               absl::Duration build_time) const;

  // `stored` is why the result was not stored, if it was not.
  void NoteBuild(client::Client& client, Miss miss, absl::Duration build_time,
                 const absl::Status& stored) const;

  // These two are for CUBIND_STRICT=all, and return the line to print.
  std::string NoteForbiddenBuild(client::Client& client, Miss miss) const;
  std::string NoteForbidden(std::string_view reason) const;

  void NoteUnchanged(const absl::Status& cause) const;

 private:
  client::WorkReport ReportOf(client::WorkReport::Outcome outcome,
                              std::string_view key) const;
  client::WorkReport ReportOf(client::WorkReport::Outcome outcome,
                              Miss miss) const;
  // The key of the unit's latest stored report, whatever its inputs were.
  std::string ReportKey() const;
  void WarnIfStrict() const;
  void Log(std::string_view outcome, std::string_view detail = "") const;

  const Words words_;
  const Stopwatch time_;
  std::string unit_ = "a unit";
};

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_REPORTER_H_
