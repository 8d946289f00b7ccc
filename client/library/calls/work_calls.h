// The calls by which a client tells the daemon of work that it does itself.
// proto/service.proto explains them. Each makes one attempt, and never starts a
// daemon.
#ifndef CUBIND_CLIENT_LIBRARY_CALLS_WORK_CALLS_H_
#define CUBIND_CLIENT_LIBRARY_CALLS_WORK_CALLS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/library/calls/client.h"
#include "client/library/support/status.h"

namespace cubind::client {

struct WorkReport {
  enum class Kind { kBuild = 1 };
  enum class Outcome {
    kHit = 1,
    kStored,
    kNotStored,
    kFailed,
    kUnchanged,
    kNotCached,
  };

  Kind kind = Kind::kBuild;
  Outcome outcome = Outcome::kHit;
  std::string key;
  std::string name;
  int origin = 0;
  std::string cause;
  std::string detail;
  uint64_t duration = 0;
  uint64_t waited = 0;
  uint64_t worked = 0;
  uint64_t saved = 0;
  std::map<std::string, std::string> inputs;
  std::string previous_report_key;
};

struct Difference {
  std::string what;
  std::string before;
  std::string after;
};

// Unset if the daemon knows no earlier work to compare with.
using Differences = std::optional<std::vector<Difference>>;

std::string EncodeWorkReport(const WorkReport& report);

// A daemon that is too old for these answers CUBIND_ERROR_INCOMPATIBLE.
StatusOr<Differences> SendReport(Client& client, const WorkReport& report);
Status SendHeartbeat(Client& client, uint64_t id, bool gives_up_claim);

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LIBRARY_CALLS_WORK_CALLS_H_
