#ifndef CUBIND_SERVER_DAEMON_DAEMON_H_
#define CUBIND_SERVER_DAEMON_DAEMON_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "base/unique_fd.h"
#include "server/config/settings.h"
#include "server/daemon/supervisor.h"
#include "server/diagnostics/metrics/metrics.h"
#include "server/rpc/components.h"
#include "server/rpc/listener.h"
#include "server/rpc/rpc_servers.h"
#include "server/toolchain/file_identity.h"

namespace cubind {

// The main thread's work: accepting connections, and deciding when to exit.
class Daemon {
 public:
  // `signals` is a signalfd for the signals that mean "stop".
  Daemon(const Settings& settings, Listeners listeners, UniqueFd signals,
         Supervisor& supervisor);

  // Serves until there is a reason to stop, then lets the calls in progress
  // finish. A second signal, or the drain time limit, abandons them.
  absl::Status Run();

 private:
  // Returns the reason to stop.
  std::string_view Serve();
  void Accept(Listener& listener);
  void LogStalledCalls();
  void Drain();
  bool ProgramWasReplaced() const;

  const Settings settings_;
  Supervisor& supervisor_;
  int64_t stalled_calls_ = 0;  // As last logged.
  Listeners listeners_;
  const UniqueFd signals_;
  const UniqueFd stop_called_;  // An eventfd.
  const absl::StatusOr<FileIdentity> program_;
  Components components_;
  std::unique_ptr<Metrics> metrics_;  // Null for none.
  RpcServers servers_;                // Last, since calls use the rest.
};

}  // namespace cubind

#endif  // CUBIND_SERVER_DAEMON_DAEMON_H_
