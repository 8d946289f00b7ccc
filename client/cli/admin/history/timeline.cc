#include "client/cli/admin/history/timeline.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "base/units.h"
#include "client/cli/admin/daemon.h"
#include "proto/events.h"

namespace cubind::admin {
namespace {

// The journal has only the stages' lengths. They are placed at the end of the
// compile, since an older daemon counted a worker's start as part of it.
void PlaceStages(Timeline::Compile& compile) {
  uint64_t total = 0;
  for (const v1::Stage& stage : compile.event.stages())
    total += stage.microseconds();
  uint64_t start = compile.span.end() - std::min(total, compile.span.length);
  for (const v1::Stage& stage : compile.event.stages()) {
    const Span span = {
        start, std::min(stage.microseconds(), compile.span.end() - start)};
    compile.stages.emplace_back(stage.name(), span);
    start = span.end();
  }
}

}  // namespace

int Rows::Place(const Span& span) {
  int row = 0;
  while (row < count() && ends_[row] > span.start) ++row;
  if (row == count()) ends_.emplace_back();
  ends_[row] = span.end();
  return row;
}

absl::StatusOr<Timeline> Timeline::Load(const Flags& flags) {
  v1::HistoryRequest request;
  if (flags.since) {
    ASSIGN_OR_RETURN(const absl::Duration age, ParseDuration(*flags.since));
    request.set_since(
        std::max<int64_t>(absl::ToUnixMicros(absl::Now() - age), 1));
  }
  ASSIGN_OR_RETURN(Daemon daemon, Daemon::Find());
  Timeline timeline;
  ASSIGN_OR_RETURN(timeline.history,
                   daemon.Call<v1::HistoryResponse>("Admin/History", request));
  const auto& events = timeline.history.events();
  timeline.began =
      events.empty() ? absl::ToUnixMicros(absl::Now()) : events[0].began();

  for (const v1::Event& event : events) {
    const Span whole = timeline.SpanOf(event);
    timeline.length = std::max(timeline.length, whole.end());
    if (event.origin() != v1::ORIGIN_COMPILED || !IsCounted(event)) continue;
    const uint64_t before =
        event.front_end() + event.waited() + event.prepared();
    timeline.compiles.push_back(
        {event, {whole.start + before, event.worked()}});
  }
  std::ranges::sort(timeline.compiles, {},
                    [](const Compile& each) { return each.span.start; });
  Rows rows;
  for (Compile& compile : timeline.compiles) {
    compile.row = rows.Place(compile.span);
    PlaceStages(compile);
  }
  timeline.rows = rows.count();
  return timeline;
}

}  // namespace cubind::admin
