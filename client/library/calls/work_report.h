#ifndef CUBIND_CLIENT_LIBRARY_CALLS_WORK_REPORT_H_
#define CUBIND_CLIENT_LIBRARY_CALLS_WORK_REPORT_H_

#include <cstdint>
#include <map>
#include <string>

#include "base/work_kind.h"

namespace cubind::client {

// proto/service.proto explains the members.
struct WorkReport {
  enum class Outcome {
    kHit = 1,
    kStored,
    kNotStored,
    kFailed,
    kUnchanged,
    kNotCached,
  };

  WorkKind kind = WorkKind::kBuild;
  Outcome outcome = Outcome::kHit;
  std::string key;
  std::string kernel_key;
  std::string name;
  int origin = 0;
  std::string cause;
  std::string detail;
  int64_t began = 0;
  uint64_t duration = 0;
  uint64_t front_end = 0;
  uint64_t waited = 0;
  uint64_t worked = 0;
  uint64_t saved = 0;
  uint64_t serial_cost = 0;
  uint64_t parallel_cost = 0;
  std::map<std::string, std::string> inputs;
  std::string previous_report_key;
  uint32_t previous_report_count = 0;
};

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LIBRARY_CALLS_WORK_REPORT_H_
