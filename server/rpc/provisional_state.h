#ifndef CUBIND_SERVER_RPC_PROVISIONAL_STATE_H_
#define CUBIND_SERVER_RPC_PROVISIONAL_STATE_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/time/time.h"
#include "base/mutex.h"
#include "proto/service.pb.h"
#include "server/claims/claims.h"
#include "server/common/identity.h"
#include "server/config/settings.h"

namespace cubind {

// Decides, once, whether a provisional daemon stays or gives way. `Adopt` in
// proto/service.proto says what such a daemon is. Thread-safe.
class ProvisionalState {
 public:
  // Without `options` the daemon is an ordinary one. `claims` must outlive
  // this.
  ProvisionalState(const std::optional<ProvisionalOptions>& options,
                   Claims& claims);

  // Also true while the daemon is giving way.
  bool is_provisional() const { return phase_ != Phase::kKept; }

  // Keeps the daemon if it was started with this environment. Returns whether
  // it stays. If not, the caller must stop it.
  bool Adopt(std::string_view environment_digest);

  // Returns whether the daemon is to stop, since its job has ended or has not
  // used it in time. It cannot be adopted after that.
  bool GiveWayIfUnwanted(absl::Duration idle_time);

  // Delays the store until the daemon is kept. Returns false, and does nothing,
  // if it has been kept already.
  bool Hold(const Identity& identity, const v1::StoreRequest& request);

 private:
  enum class Phase : uint8_t { kUndecided, kKept, kGivingWay };

  // Makes the daemon an ordinary one, unless it is already giving way.
  void Keep();
  void Decide(Phase phase);

  const ProvisionalOptions options_;
  Claims& claims_;
  std::atomic<Phase> phase_;
  Mutex mutex_;
  std::map<std::string, std::pair<Identity, v1::StoreRequest>> held_by_key_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubind

#endif  // CUBIND_SERVER_RPC_PROVISIONAL_STATE_H_
