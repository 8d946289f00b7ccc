#ifndef CUBIND_SERVER_RPC_COMPONENTS_H_
#define CUBIND_SERVER_RPC_COMPONENTS_H_

#include <functional>
#include <optional>

#include "server/builds/build_handler.h"
#include "server/builds/work_reports.h"
#include "server/compile/compile_handler.h"
#include "server/compile/node_budget.h"
#include "server/config/settings.h"
#include "server/diagnostics/totals/work_totals.h"
#include "server/engines/forwarding/forwarding_engine.h"
#include "server/engines/local/local_engines.h"
#include "server/rpc/inherited_limits.h"
#include "server/rpc/provisional_state.h"
#include "server/storage/storage.h"

namespace cubind {

// Creates and connects the long-lived objects that the gRPC services call. All
// identities share them. Thread-safe.
struct Components {
  // `settings` must outlive this. `observe` is told of each compile request and
  // each client's report as it ends, on the request's thread.
  Components(const Settings& settings,
             std::function<void(const v1::Event&)> observe);

  v1::StatsResponse Stats();
  v1::ExamineResponse Examine(const Identity& identity);

  // Each member may use those above it.
  Watchdog watchdog;
  Storage storage;
  ProvisionalState provisional;
  Journal journal;
  WorkTotals totals;
  // Passes an event on to the metrics, the totals and the journal.
  const std::function<void(Journal::Record)> on_event;
  WorkReports reports;
  LocalEngines engines;
  InheritedLimits limits;
  std::optional<ForwardingEngine> forwarding;
  Reproducers reproducers;
  NodeBudget budget;
  CompileHandler handler;
  BuildHandler builds;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_RPC_COMPONENTS_H_
