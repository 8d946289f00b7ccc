#include "server/builds/build_handler.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "base/stopwatch.h"
#include "server/common/watchdog.h"
#include "server/compile/scheduler.h"
#include "server/workers/process/procfs.h"
#include "server/workers/process/resources.h"

namespace cubind {
namespace {

constexpr size_t kMaxJobBytes = 4 << 10;
// Keeps sums of estimates far from overflowing.
constexpr uint64_t kLargestEstimate = uint64_t{1} << 40;

// Three missed heartbeats.
constexpr absl::Duration kSuspectAfter = absl::Seconds(3);
constexpr absl::Duration kProcessPollInterval = absl::Milliseconds(250);

// A waiter pauses for a tenth of its wait so far, within these bounds. So
// hundreds of builds can wait for minutes, and cause few polls.
constexpr absl::Duration kLongestPause = absl::Milliseconds(500);
constexpr absl::Duration kShortestFetchPause = absl::Seconds(1);
constexpr absl::Duration kLongestFetchPause = absl::Seconds(10);

// Measures how long a build has shown no sign of life. A long gap between two
// polls counts little, because the daemon itself may have been suspended.
class Silence {
 public:
  absl::Duration Poll(bool is_alive) {
    const absl::Duration gap = std::exchange(since_poll_, {}).Elapsed();
    length_ = is_alive ? absl::ZeroDuration()
                       : length_ + std::min(gap, 2 * kLongestPause);
    return length_;
  }

 private:
  Stopwatch since_poll_;
  absl::Duration length_;
};

void SetValue(const Lookup& found, v1::ValueResponse& reply) {
  reply.set_value(Claims::ValueOf(*found.entry));
  reply.set_origin(OriginOf(found.source));
}

}  // namespace

// One Claim call that has missed, on its thread's stack.
struct BuildHandler::Call {
  const Caller& caller;
  const std::string_view key;
  const Claims::Location& location;
  const absl::FunctionRef<bool()> caller_left;
  NodeBudget::BuildSlot slot;
  std::unique_ptr<Lease> lease;
  Silence silence;
  // Heartbeats set these.
  std::atomic<bool> has_heartbeat = true;
  std::atomic<bool> gives_up_claim = false;
};

absl::Status BuildHandler::Find(const Identity& identity,
                                const v1::FindRequest& request,
                                v1::ValueResponse& reply) {
  ASSIGN_OR_RETURN(const Claims::Location location,
                   claims_.LocationOf(identity, request.key()));
  const Lookup found = claims_.FindAnywhere(location, request.key());
  if (found.entry) SetValue(found, reply);
  return absl::OkStatus();
}

absl::Status BuildHandler::Claim(const Caller& caller,
                                 const v1::FindRequest& request,
                                 absl::FunctionRef<void()> granted,
                                 absl::FunctionRef<bool()> caller_left,
                                 v1::ValueResponse& reply) {
  const Identity& identity = caller.identity;
  RETURN_IF_ERROR(Find(identity, request, reply));
  if (reply.has_value()) return absl::OkStatus();
  RETURN_IF_ERROR(identity.RequireRole(Role::kCompile, "a claim"));
  ASSIGN_OR_RETURN(const Claims::Location location,
                   claims_.LocationOf(identity, request.key()));

  Call call = {caller,
               request.key(),
               location,
               caller_left,
               {budget_, DemandOf(caller, request.build())}};
  const auto listed = [&] {
    MutexLock lock(mutex_);
    return calls_.emplace(std::pair(identity.name, request.build().id()),
                          &call);
  }();
  const absl::Cleanup unlist = [&] {
    MutexLock lock(mutex_);
    calls_.erase(listed);
  };

  ASSIGN_OR_RETURN(Lookup found, AwaitValueOrLease(call));
  if (found.entry) {
    SetValue(found, reply);
    if (reply.origin() != v1::ORIGIN_REMOTE)
      reply.set_origin(v1::ORIGIN_JOINED);
    return absl::OkStatus();
  }
  call.lease = std::move(found.lease);
  {
    MutexLock lock(mutex_);
    claimed_.insert(location.key);
  }
  call.slot.NoteStart();
  ++builds_;
  ++running_;
  granted();
  AwaitEndOfBuild(call);
  --running_;
  call.slot.Release();
  EndClaim(call);
  return absl::OkStatus();
}

NodeBudget::Demand BuildHandler::DemandOf(const Caller& caller,
                                          const v1::Build& build) const {
  const uint32_t cores = std::clamp(build.threads(), 1U, budget_.cores());
  const uint64_t each =
      build.is_cuda() ? options_.cuda_memory : options_.memory;
  std::vector<MemoryCgroup> cgroups;
  for (const v1::Cgroup& cgroup : build.cgroups())
    cgroups.push_back({cgroup.id(), cgroup.memory_limit()});
  const MemoryCgroup tightest = Tightest(cgroups);
  const bool is_outside =
      own_cgroup_.limit < MachineMemory() && !cgroups.empty() &&
      std::ranges::count(cgroups, own_cgroup_.id, &MemoryCgroup::id) == 0;
  return {
      .requester = {caller.identity.name, build.job().substr(0, kMaxJobBytes)},
      .cores = cores,
      .memory = std::min(each, kLargestEstimate) * cores,
      .cgroup = tightest.id,
      // The rest is for the job itself.
      .cgroup_memory = tightest.limit / 4 * 3,
      .is_outside_daemons_cgroup = is_outside};
}

absl::StatusOr<Lookup> BuildHandler::AwaitValueOrLease(Call& call) {
  ++waiting_;
  const absl::Cleanup done = [this] { --waiting_; };
  const Stopwatch waited;
  Stopwatch since_fetch;
  for (std::optional<uint64_t> oldest; !call.caller_left();) {
    if (!claims_.IsStuck(call.location, oldest)) Watch::NoteProgress();
    // Others would wait in vain for a build that is suspended.
    if (call.silence.Poll(call.has_heartbeat.exchange(false)) > kSuspectAfter)
      return absl::AbortedError("ask again");
    const absl::Duration tenth = waited.Elapsed() / 10;
    const absl::Duration pause =
        std::clamp(tenth, kLeasePollInterval, kLongestPause);
    if (AwaitSlot(call, pause)) {
      Lookup found = claims_.FindOrLease(call.location, options_.time_limit);
      if (found.entry || found.lease) return found;
      call.slot.Release();
      absl::SleepFor(pause);
      continue;
    }
    // Another's result must not have to wait for a slot.
    const bool fetches =
        since_fetch.Elapsed() >
        std::clamp(tenth, kShortestFetchPause, kLongestFetchPause);
    if (fetches) since_fetch = Stopwatch();
    Lookup found = fetches ? claims_.FindAnywhere(call.location, call.key)
                           : claims_.FindOnThisMachine(call.location, call.key);
    if (found.entry) return found;
  }
  return absl::CancelledError("the caller left");
}

bool BuildHandler::AwaitSlot(Call& call, absl::Duration timeout) {
  const auto is_stopped = [&] {
    return call.caller.pid && IsStopped(*call.caller.pid);
  };
  bool is_claimed = false;
  {
    MutexLock lock(mutex_);
    is_claimed = claimed_.contains(call.location.key);
  }
  if (!is_claimed && !is_stopped()) {
    if (!call.slot.Await(timeout)) return false;
    if (!is_stopped()) return true;
  }
  call.slot.Release();
  MutexLock lock(mutex_);
  claim_ended_.Wait(mutex_, timeout, [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return is_claimed && !claimed_.contains(call.location.key);
  });
  return false;
}

void BuildHandler::AwaitEndOfBuild(Call& call) {
  const absl::Duration limit = std::max(options_.silence_limit, kSuspectAfter);
  const Stopwatch held;
  Stopwatch since_poll;
  while (!call.caller_left() && held.Elapsed() < options_.time_limit) {
    absl::SleepFor(kLeasePollInterval);
    Watch::NoteProgress();
    if (call.gives_up_claim) EndClaim(call);
    if (since_poll.Elapsed() < kProcessPollInterval) continue;
    since_poll = Stopwatch();

    // The launcher goes on sending heartbeats if only its compiler is stopped.
    bool is_alive = call.has_heartbeat.exchange(false);
    uint64_t resident_bytes = 0;
    if (call.caller.pid) {
      for (const pid_t pid : ProcessTree(*call.caller.pid)) {
        is_alive &= !IsStopped(pid);
        resident_bytes += ResidentBytesOf(pid);
      }
    }
    if (call.silence.Poll(is_alive) < limit) {
      call.slot.Hold(resident_bytes);
    } else {
      call.slot.Release();
      EndClaim(call);
    }
  }
}

void BuildHandler::EndClaim(Call& call) {
  if (!call.lease) return;
  claims_.Release(call.location, std::move(call.lease));
  MutexLock lock(mutex_);
  claimed_.erase(claimed_.find(call.location.key));
  claim_ended_.NotifyAll();
}

void BuildHandler::NoteHeartbeat(const Identity& identity,
                                 const v1::HeartbeatRequest& request) {
  MutexLock lock(mutex_);
  auto [each, end] = calls_.equal_range({identity.name, request.id()});
  for (; each != end; ++each) {
    each->second->has_heartbeat = true;
    if (request.gives_up_claim()) each->second->gives_up_claim = true;
  }
}

void BuildHandler::Report(v1::StatsResponse& stats) const {
  stats.set_builds(builds_);
  stats.set_builds_running(running_);
  stats.set_builds_waiting(waiting_);
}

}  // namespace cubind
