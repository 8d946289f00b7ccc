#ifndef CUBIND_SERVER_RPC_INHERITED_LIMITS_H_
#define CUBIND_SERVER_RPC_INHERITED_LIMITS_H_

#include <atomic>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "server/common/identity.h"
#include "server/workers/pool/worker_pool.h"

namespace cubind {

// A daemon that was started on demand has the rlimits of the job that started
// it. If they keep it from working, it exits, so that another job can start a
// daemon under that job's limits. This class decides when. Thread-safe.
class InheritedLimits {
 public:
  // `pool` must outlive this.
  InheritedLimits(bool is_on_demand, const WorkerPool& pool)
      : is_on_demand_(is_on_demand), pool_(pool) {}

  // The daemon must check this before it accepts a connection. A client that
  // repeats its call then starts another daemon, instead of reaching this one.
  std::optional<std::string_view> ReasonToExit() const;

  // Returns the error for a call for which no thread could start.
  absl::Status OnOutOfThreads(const Caller& caller);

  // Whether the caller should send a failed compile again, because this daemon
  // cannot start workers and the caller can start one with higher limits.
  bool ShouldRetry(const Caller& caller) const;

 private:
  bool CanStartBetterDaemon(const Caller& caller) const;

  const bool is_on_demand_;
  const WorkerPool& pool_;
  std::atomic<bool> refused_job_with_higher_limits_ = false;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_RPC_INHERITED_LIMITS_H_
