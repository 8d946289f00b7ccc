// The calls by which a client tells the daemon of work that it does itself.
// proto/service.proto explains them. Each makes one attempt, and starts no
// daemon for that.
#ifndef CUBIND_CLIENT_LIBRARY_CALLS_WORK_CALLS_H_
#define CUBIND_CLIENT_LIBRARY_CALLS_WORK_CALLS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/library/calls/client.h"
#include "client/library/calls/work_report.h"  // IWYU pragma: export
#include "client/library/support/status.h"

namespace cubind::client {

struct Difference {
  std::string what;
  std::string before;
  std::string after;
};

// Unset if the daemon knows no earlier work to compare with.
using Differences = std::optional<std::vector<Difference>>;

// Such as "it differs from an earlier build in flag -O2: (none) -> given".
// `noun` is what the work is called.
std::string DescribeDifferences(const Differences& differences,
                                std::string_view noun);

// The form in which a report is stored. It does not say which job made it.
std::string EncodeWorkReport(const WorkReport& report);

// Adds the work to the summary of the `cubind run` that this process is under.
void TallyWork(const WorkReport& report);

// A daemon that is too old for these answers CUBIND_ERROR_INCOMPATIBLE.
StatusOr<Differences> SendReport(Client& client, const WorkReport& report);
// The same, for work that has many sets of inputs under one name. It also keeps
// some of those as values, with which other machines can compare their misses.
StatusOr<Differences> SendReportAndKeepInputs(Client& client,
                                              WorkReport report);
Status SendHeartbeat(Client& client, uint64_t id, bool gives_up_claim);

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LIBRARY_CALLS_WORK_CALLS_H_
