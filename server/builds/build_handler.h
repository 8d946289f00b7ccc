#ifndef CUBIND_SERVER_BUILDS_BUILD_HANDLER_H_
#define CUBIND_SERVER_BUILDS_BUILD_HANDLER_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/cgroups.h"
#include "base/mutex.h"
#include "proto/service.pb.h"
#include "server/claims/claims.h"
#include "server/common/identity.h"
#include "server/compile/node_budget.h"

namespace cubind {

// Answers the Find and Claim calls of builds. `Build` in proto/service.proto
// has the contract.
//
//   look up -> queue -> slot -> lease -> the client builds -> release
//
// The lease is taken only with a slot, so ranks and daemons that want the same
// units split them. A build that is refused the lease returns its slot at once.
// Thread-safe.
class BuildHandler {
 public:
  // proto/config.proto describes these.
  struct Options {
    uint64_t memory;
    uint64_t cuda_memory;
    absl::Duration time_limit;
    absl::Duration silence_limit;  // For a holder that sends no heartbeat.
  };

  // `claims` and `budget` must outlive this.
  BuildHandler(Claims& claims, NodeBudget& budget, const Options& options)
      : claims_(claims), budget_(budget), options_(options) {}

  // These are as in Claims, and put a value in `reply`.
  absl::Status Find(const Identity& identity, const v1::FindRequest& request,
                    v1::ValueResponse& reply);
  absl::Status Claim(const Caller& caller, const v1::FindRequest& request,
                     absl::FunctionRef<void()> granted,
                     absl::FunctionRef<bool()> caller_left,
                     v1::ValueResponse& reply);

  void NoteHeartbeat(const Identity& identity,
                     const v1::HeartbeatRequest& request);

  void Report(v1::StatsResponse& stats) const;

 private:
  struct Call;

  NodeBudget::Demand DemandOf(const Caller& caller,
                              const v1::Build& build) const;
  // The result has an entry, or a lease and with it the call has its slot.
  absl::StatusOr<Lookup> AwaitValueOrLease(Call& call);
  // Waits a little, and returns whether the call then has its slot.
  bool AwaitSlot(Call& call, absl::Duration timeout);
  void AwaitEndOfBuild(Call& call);
  void EndClaim(Call& call);

  Claims& claims_;
  NodeBudget& budget_;
  const Options options_;
  const MemoryCgroup own_cgroup_ = Tightest(MemoryCgroupsOfThisProcess());
  std::atomic<uint64_t> builds_ = 0;
  std::atomic<uint64_t> running_ = 0;
  std::atomic<uint64_t> waiting_ = 0;

  Mutex mutex_;
  CondVar claim_ended_;
  // The keys that this daemon's builds have claimed.
  std::multiset<CacheKey> claimed_ ABSL_GUARDED_BY(mutex_);
  // By identity and `Build.id`.
  std::multimap<std::pair<std::string, uint64_t>, Call*> calls_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubind

#endif  // CUBIND_SERVER_BUILDS_BUILD_HANDLER_H_
