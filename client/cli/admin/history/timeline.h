// The journal's events, laid out in time. Times are microseconds from the
// first request.
#ifndef CUBIND_CLIENT_CLI_ADMIN_HISTORY_TIMELINE_H_
#define CUBIND_CLIENT_CLI_ADMIN_HISTORY_TIMELINE_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/admin/commands.h"
#include "proto/admin.pb.h"

namespace cubind::admin {

struct Span {
  uint64_t start = 0;
  uint64_t length = 0;

  uint64_t end() const { return start + length; }
};

// Gives each span the first row in which it overlaps no other. Spans must come
// in the order of their starts.
class Rows {
 public:
  int Place(const Span& span);
  int count() const { return static_cast<int>(ends_.size()); }

 private:
  std::vector<uint64_t> ends_;  // Where each row's last span ends.
};

struct Timeline {
  struct Compile {
    v1::Event event;
    Span span;  // Excludes the front end, the queue and a worker's start.
    int row = 0;
    std::vector<std::pair<std::string, Span>> stages;
  };

  // Fetches the events from the daemon's journal.
  static absl::StatusOr<Timeline> Load(const Flags& flags);

  Span SpanOf(const v1::Event& event) const {
    return {static_cast<uint64_t>(event.began() - began), event.duration()};
  }

  v1::HistoryResponse history;
  int64_t began = 0;  // Since 1970.
  uint64_t length = 1;
  std::vector<Compile> compiles;  // By start, failed ones included.
  int rows = 0;
};

}  // namespace cubind::admin

#endif  // CUBIND_CLIENT_CLI_ADMIN_HISTORY_TIMELINE_H_
