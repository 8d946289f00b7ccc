// Turns the pieces of a job's work, which overlap and nest, into wall time. The
// summary, the daemon and the report all use this. Times are in microseconds.
#ifndef CUBIND_BASE_WALL_TIME_H_
#define CUBIND_BASE_WALL_TIME_H_

#include <array>
#include <cstdint>
#include <span>

#include "base/work_kind.h"  // IWYU pragma: export

namespace cubind {

// One process's wait for one result. `Event` in proto/admin.proto explains the
// times.
struct WorkSpan {
  enum Outcome { kHit, kMade, kFailed };

  WorkKind kind = WorkKind::kKernel;
  Outcome outcome = kHit;
  int64_t began = 0;
  int64_t duration = 0;
  int64_t front_end = 0;
  int64_t serial_cost = 0;
  int64_t parallel_cost = 0;
  // Hashes. A key of 0 equals no other, and a rank of 0 is none.
  uint64_t key = 0;
  uint64_t process = 0;
  uint64_t rank = 0;

  int64_t ended() const { return began + duration; }
};

// Estimates how much longer a job would have run with an empty cache, if the
// machine runs `cores` compiles at once. docs/reference/observing.md has the
// rules.
ByKind<int64_t> WallTimeSaved(std::span<const WorkSpan> job, unsigned cores);

// What a job can be waiting for. A moment with several belongs to the first.
inline constexpr auto kActivities =
    std::to_array({"front end", "compiles", "builds", "timing", "graphs"});
using TimeByActivity = std::array<int64_t, kActivities.size()>;

// No moment is counted twice, however many processes were waiting in it.
TimeByActivity WallTimeSpent(std::span<const WorkSpan> job);

}  // namespace cubind

#endif  // CUBIND_BASE_WALL_TIME_H_
