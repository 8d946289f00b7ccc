#include "server/rpc/provisional_state.h"

#include <signal.h>

#include <cerrno>

namespace cubind {
namespace {

// An idle worker ends after the same time, so little is left to adopt by then.
constexpr absl::Duration kLongestIdleTime = absl::Minutes(1);

}  // namespace

ProvisionalState::ProvisionalState(
    const std::optional<ProvisionalOptions>& options, Claims& claims)
    : options_(options.value_or(ProvisionalOptions())),
      claims_(claims),
      phase_(options ? Phase::kUndecided : Phase::kKept) {}

void ProvisionalState::Keep() {
  if (phase_ != Phase::kUndecided) return;
  Decide(Phase::kKept);
  if (is_provisional()) return;
  decltype(held_by_key_) held;
  {
    MutexLock lock(mutex_);
    held.swap(held_by_key_);
  }
  // After a failure, the job makes the value itself.
  for (const auto& [key, store] : held)
    claims_.Store(store.first, store.second).IgnoreError();
}

bool ProvisionalState::Adopt(std::string_view environment_digest) {
  if (environment_digest == options_.environment_digest) {
    Keep();
  } else {
    Decide(Phase::kGivingWay);
  }
  return !is_provisional();
}

bool ProvisionalState::GiveWayIfUnwanted(absl::Duration idle_time) {
  if (!is_provisional()) return false;
  const bool job_has_ended = kill(options_.job, 0) != 0 && errno == ESRCH;
  if (!job_has_ended && idle_time < kLongestIdleTime) return false;
  Decide(Phase::kGivingWay);
  return is_provisional();
}

bool ProvisionalState::Hold(const Identity& identity,
                            const v1::StoreRequest& request) {
  MutexLock lock(mutex_);
  if (!is_provisional()) return false;
  held_by_key_.try_emplace(request.key(), identity, request);
  return true;
}

void ProvisionalState::Decide(Phase phase) {
  Phase undecided = Phase::kUndecided;
  phase_.compare_exchange_strong(undecided, phase);
}

}  // namespace cubind
