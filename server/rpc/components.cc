#include "server/rpc/components.h"

#include <utility>

#include "server/rpc/kernel_search.h"
#include "server/workers/process/resources.h"

namespace cubind {
namespace {

// These threads only wait, since the central daemon limits its own compiles.
constexpr uint32_t kForwardingThreads = 64;

std::optional<ForwardingEngine> ForwardingFor(const Settings& settings,
                                              Engine& local) {
  if (!settings.upstream) return std::nullopt;
  return std::make_optional<ForwardingEngine>(local, *settings.upstream);
}

Scheduler::Options SchedulingFor(const Settings& settings, NodeBudget& budget) {
  if (!settings.upstream) {
    return {.threads = settings.workers,
            .queue_limit = settings.queue_limit,
            .budget = &budget};
  }
  // The central daemon takes the leases and uploads. If it shares this daemon's
  // directory or tier, it would wait for any lease that this one held.
  return {.threads = kForwardingThreads,
          .queue_limit = settings.queue_limit,
          .coordinates_with_others = false};
}

}  // namespace

Components::Components(const Settings& settings,
                       std::function<void(const v1::Event&)> observe)
    : storage(settings),
      provisional(settings.provisional, storage.claims()),
      journal(settings.cache.state_directory,
              {.cores = settings.workers,
               .stored_kernels =
                   [this](const Identity& identity) {
                     return std::bind_front(FindKernelsByName,
                                            std::ref(storage.cache()),
                                            identity.role);
                   }}),
      totals(settings.workers),
      on_event([this, observe = std::move(observe)](Journal::Record record) {
        observe(record.event);
        totals.Add(record.event);
        journal.Add(std::move(record));
      }),
      reports(storage.claims(), journal, on_event),
      engines(settings.worker, settings.workers),
      limits(settings.IsOnDemand(), engines.pool()),
      forwarding(ForwardingFor(settings, engines)),
      reproducers(settings, engines.tools()),
      budget({.cores = settings.workers,
              .machine_memory = MachineMemory() / 4 * 3,
              .longest_compile = settings.worker.time_limit},
             engines.pool().memory_budget()),
      handler(
          {.engine = forwarding ? static_cast<Engine&>(*forwarding) : engines,
           .cache = storage.cache(),
           .claims = storage.claims(),
           .watchdog = watchdog,
           // The daemon whose tool failed keeps the reproducer.
           .reproducers = forwarding ? nullptr : &reproducers,
           .on_finished = on_event,
           .on_report =
               [this](const Caller& caller, const v1::WorkReport& report) {
                 // Only a hit is cheap enough to delay another kernel's
                 // request.
                 if (report.outcome() == v1::WorkReport::OUTCOME_HIT)
                   reports.Add(caller, report).IgnoreError();
               }},
          SchedulingFor(settings, budget), settings.quarantine_time),
      builds(storage.claims(), budget,
             {.memory = settings.build_memory,
              .cuda_memory = settings.cuda_build_memory,
              .time_limit = settings.build_time_limit,
              .silence_limit = settings.cache.lease_timeout}) {}

v1::StatsResponse Components::Stats() {
  v1::StatsResponse stats;
  storage.Report(stats);
  handler.Report(stats);
  builds.Report(stats);
  reports.Report(stats);
  totals.Report(stats);
  return stats;
}

v1::ExamineResponse Components::Examine(const Identity& identity) {
  v1::ExamineResponse checkup;
  storage.Examine(identity, checkup);
  const Sandbox& sandbox = engines.sandbox();
  checkup.set_sandbox_gaps(sandbox.is_off() ? "it is turned off"
                                            : sandbox.Gaps());
  if (forwarding) {
    *checkup.mutable_upstream() =
        forwarding->Examine(engines.NativeFingerprint().value_or(Digest()));
  }
  return checkup;
}

}  // namespace cubind
