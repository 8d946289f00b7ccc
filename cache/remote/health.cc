#include "cache/remote/health.h"

namespace cubind::remote {

void Health::Charge(absl::Duration began, absl::Duration credit,
                    absl::Duration expected_credit) {
  MutexLock lock(mutex_);
  breaker_.Charge(began, Now(), credit, expected_credit);
  UpdateBypass();
}

bool Health::Note(const CacheKey& key, const absl::Status& status) {
  if (status.ok()) return true;
  ++(absl::IsDataLoss(status) ? refusals_ : errors_);
  const bool got_no_answer = absl::IsUnavailable(status);
  // An outage is reported only once.
  if (!got_no_answer || !is_unreachable_.exchange(true))
    options_.on_error(status);
  if (got_no_answer) {
    MutexLock lock(mutex_);
    key_to_probe_ = key;
    breaker_.Open(Now());
    UpdateBypass();
  }
  return false;
}

void Health::NoteProbe(const CacheKey& key, absl::Duration began,
                       const absl::Status& status) {
  if (absl::IsUnavailable(status)) {
    Note(key, status);
    return;
  }
  is_unreachable_ = false;
  MutexLock lock(mutex_);
  breaker_.NoteProbe(began, Now(), /*was_refused=*/!status.ok());
  UpdateBypass();
}

CacheKey Health::key_to_probe() const {
  MutexLock lock(mutex_);
  return key_to_probe_;
}

void Health::UpdateBypass() {
  const bool is_open = breaker_.is_open();
  if (is_bypassed_.exchange(is_open) != is_open) options_.on_bypass(is_open);
}

}  // namespace cubind::remote
