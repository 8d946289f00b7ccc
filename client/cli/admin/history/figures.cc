#include "client/cli/admin/history/figures.h"

#include <algorithm>
#include <functional>
#include <optional>

#include "client/cli/admin/output.h"
#include "proto/events.h"

namespace cubind::admin {
namespace {

using Events = std::vector<const v1::Event*>;

Figures::Totals TotalsOf(const Events& events, unsigned cores) {
  Figures::Totals totals;
  std::vector<WorkSpan> spans;
  for (const v1::Event* event : events) {
    CountEvent(*event, totals.counts);
    if (const std::optional<WorkSpan> span = SpanOfWork(*event))
      spans.push_back(*span);
  }
  totals.saved = WallTimeSaved(spans, cores);
  totals.spent = WallTimeSpent(spans);
  return totals;
}

Figures::Job FiguresOfJob(const Events& events, unsigned cores) {
  const v1::Event& first = *events.front();
  Figures::Job job = {.name = first.job().id().empty()
                                  ? "client " + first.process()
                                  : first.job().name(),
                      .identity = first.identity(),
                      .began = first.began(),
                      .totals = TotalsOf(events, cores)};
  // The length comes first, so that 10 follows 9.
  std::map<std::pair<size_t, std::string>, Events> by_rank;
  for (const v1::Event* event : events) {
    const v1::JobLabel& label = event->job();
    if (!label.host().empty()) job.hosts.insert(label.host());
    if (!label.rank().empty())
      by_rank[{label.rank().size(), label.rank()}].push_back(event);
  }
  for (const auto& [rank, own] : by_rank)
    job.ranks.emplace_back(rank.second, TotalsOf(own, cores));
  return job;
}

void AddToGroup(const v1::Event& event, Figures::Group& group) {
  group.kind = WorkKindOf(event);
  group.name = event.name();
  CountEvent(event, group.counts);
  if (!event.key().empty()) group.keys.insert(event.key());
  if (!event.arch().empty()) group.targets.insert(event.arch());
  if (!event.not_stored().empty()) group.causes.insert(event.not_stored());
  if (event.origin() != v1::ORIGIN_COMPILED) return;
  if (event.kind() == v1::WORK_KIND_KERNEL) group.engines.insert("the job's");
  if (event.engine() != v1::ENGINE_UNSPECIFIED)
    group.engines.insert(InWords(v1::Engine_Name(event.engine())));
  group.queued += event.waited();
  if (event.worked() >= group.longest) {
    group.longest = event.worked();
    group.key_of_longest = event.key();
  }
  for (const v1::Stage& stage : event.stages()) {
    auto sum = std::ranges::find(group.stages, stage.name(),
                                 &std::pair<std::string, uint64_t>::first);
    if (sum == group.stages.end())
      sum = group.stages.emplace(sum, stage.name(), 0);
    sum->second += stage.microseconds();
  }
}

}  // namespace

Figures Figures::Of(const v1::HistoryResponse& history) {
  Figures figures;
  std::map<std::string, Events> by_job;
  std::map<std::pair<WorkKind, std::string>, Group> groups;
  for (const v1::Event& event : history.events()) {
    by_job[JobOf(event)].push_back(&event);
    if (!IsCounted(event)) continue;
    const WorkKind kind = WorkKindOf(event);
    CountEvent(event, figures.totals.counts);
    AddToGroup(event, groups[{kind, event.name()}]);
    figures.starting_workers += event.prepared();
    if (IsHit(event)) ++figures.hits_by_origin[kind][event.origin()];
    if (event.has_failure()) {
      ++figures.failures[{kind, event.name(), OutcomeOf(event),
                          event.failure().cause().message()}];
    }
  }
  for (const auto& [id, events] : by_job) {
    const Job& job =
        figures.jobs.emplace_back(FiguresOfJob(events, history.cores()));
    figures.totals.saved += job.totals.saved;
    for (size_t i = 0; i < kActivities.size(); ++i)
      figures.totals.spent[i] += job.totals.spent[i];
  }
  for (auto& [name, group] : groups) figures.groups.push_back(std::move(group));
  std::ranges::stable_sort(figures.jobs, {}, &Job::began);
  std::ranges::stable_sort(
      figures.groups, std::greater(),
      [](const Group& group) { return group.sums().microseconds(); });
  return figures;
}

}  // namespace cubind::admin
