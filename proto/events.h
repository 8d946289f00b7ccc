// How events become figures. The daemon's counters and `cubind report` both use
// this, so that they agree.
#ifndef CUBIND_PROTO_EVENTS_H_
#define CUBIND_PROTO_EVENTS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/wall_time.h"
#include "proto/admin.pb.h"

namespace cubind {

static_assert(static_cast<int>(WorkKind::kBuild) == v1::WORK_KIND_BUILD);
static_assert(static_cast<int>(WorkKind::kLauncher) == v1::WorkKind_MAX);

inline WorkKind WorkKindOf(const v1::Event& event) {
  const bool is_known = event.kind() > 0 && event.kind() <= v1::WorkKind_MAX;
  return is_known ? static_cast<WorkKind>(event.kind()) : WorkKind::kKernel;
}

inline bool IsHit(const v1::Event& event) {
  return !event.has_failure() && event.origin() != v1::ORIGIN_COMPILED;
}

// False for an event that only adds times to others.
inline bool IsCounted(const v1::Event& event) {
  return !event.repeats_call() && event.kind() != v1::WORK_KIND_TRACE;
}

// The same for all of a job's events. A process without a label is a job.
inline std::string JobOf(const v1::Event& event) {
  const std::string& id = event.job().id();
  return event.identity() + '\n' + (id.empty() ? event.process() : id);
}

// Nothing for a call whose caller reports its own times.
inline std::optional<WorkSpan> SpanOfWork(const v1::Event& event) {
  if (event.is_reported()) return std::nullopt;
  const auto hash = [](const std::string& text) -> uint64_t {
    return text.empty() ? 0 : std::hash<std::string>()(text);
  };
  return WorkSpan{.kind = WorkKindOf(event),
                  .outcome = event.has_failure() ? WorkSpan::kFailed
                             : IsHit(event)      ? WorkSpan::kHit
                                                 : WorkSpan::kMade,
                  .began = event.began(),
                  .duration = static_cast<int64_t>(event.duration()),
                  .front_end = static_cast<int64_t>(event.front_end()),
                  .serial_cost = static_cast<int64_t>(event.serial_cost()),
                  .parallel_cost = static_cast<int64_t>(event.parallel_cost()),
                  // Without a label, one client may stand for many jobs.
                  .key = event.job().id().empty() ? 0 : hash(event.key()),
                  .process = hash(event.process()),
                  .rank = hash(event.job().rank())};
}

// Leaves the time saved alone, since that is no sum over events.
inline void CountEvent(const v1::Event& event,
                       ByKind<v1::WorkCounts>& by_kind) {
  if (!IsCounted(event)) return;
  v1::WorkCounts& counts = by_kind[WorkKindOf(event)];
  if (event.has_failure()) {
    counts.set_failures(counts.failures() + 1);
  } else if (IsHit(event)) {
    counts.set_hits(counts.hits() + 1);
  } else {
    counts.set_misses(counts.misses() + 1);
  }
  if (event.origin() == v1::ORIGIN_COMPILED)
    counts.set_microseconds(counts.microseconds() + event.worked());
}

}  // namespace cubind

#endif  // CUBIND_PROTO_EVENTS_H_
