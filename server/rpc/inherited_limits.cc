#include "server/rpc/inherited_limits.h"

#include <string>

#include "server/workers/process/resources.h"

namespace cubind {

std::optional<std::string_view> InheritedLimits::ReasonToExit() const {
  if (is_on_demand_ && pool_.IsBlockedByRlimits()) {
    return "workers cannot start under the limits that it inherited";
  }
  if (refused_job_with_higher_limits_) {
    return "threads cannot start under the limits that it inherited";
  }
  return std::nullopt;
}

absl::Status InheritedLimits::OnOutOfThreads(const Caller& caller) {
  const std::string limits = RlimitsThatMayRefuseThread();
  if (limits.empty()) {
    return absl::ResourceExhaustedError(
        "no thread could start for the call: too many calls are in progress, "
        "or the pids.max of the daemon's cgroup is too low");
  }
  const std::string message = "under the limits that the daemon inherited (" +
                              limits + "), no thread could start for the call";
  // An exit ends all claims, so their work is done twice. That is only worth it
  // if the next daemon can have more threads.
  if (!CanStartBetterDaemon(caller))
    return absl::ResourceExhaustedError(message);
  refused_job_with_higher_limits_ = true;
  return absl::UnavailableError(message);
}

bool InheritedLimits::ShouldRetry(const Caller& caller) const {
  return pool_.IsBlockedByRlimits() && CanStartBetterDaemon(caller);
}

bool InheritedLimits::CanStartBetterDaemon(const Caller& caller) const {
  return is_on_demand_ && caller.identity.is_owner && caller.starts_daemon &&
         caller.pid && AllowsMoreThreads(*caller.pid);
}

}  // namespace cubind
