#include "cache/remote/health.h"

namespace cubind::remote {

void Health::Charge(absl::Duration began, absl::Duration worth) {
  MutexLock lock(mutex_);
  breaker_.Charge(began, Now(), worth);
  Announce();
}

bool Health::Note(const CacheKey& key, const absl::Status& status) {
  if (status.ok()) return true;
  ++(absl::IsDataLoss(status) ? refusals_ : errors_);
  const bool got_no_answer = absl::IsUnavailable(status);
  // An outage is told once.
  if (!got_no_answer || !is_silent_.exchange(true)) options_.on_error(status);
  if (got_no_answer) {
    MutexLock lock(mutex_);
    key_to_probe_ = key;
    breaker_.Open(Now());
    Announce();
  }
  return false;
}

void Health::NoteProbe(const CacheKey& key, absl::Duration began,
                       const absl::Status& status) {
  if (absl::IsUnavailable(status)) {
    Note(key, status);
    return;
  }
  is_silent_ = false;
  MutexLock lock(mutex_);
  breaker_.NoteProbe(began, Now());
  Announce();
}

CacheKey Health::key_to_probe() const {
  MutexLock lock(mutex_);
  return key_to_probe_;
}

void Health::Announce() {
  const bool is_open = breaker_.is_open();
  if (is_bypassed_.exchange(is_open) != is_open) options_.on_bypass(is_open);
}

}  // namespace cubind::remote
