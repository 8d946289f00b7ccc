#include "cache/remote/breaker.h"

#include <algorithm>

namespace cubind::remote {
namespace {

constexpr absl::Duration kFirstPause = absl::Seconds(1);

}  // namespace

void Breaker::Charge(Duration began, Duration ended, Duration worth) {
  const Duration cost =
      std::max(ended - std::max(began, charged_until_), Duration());
  charged_until_ = std::max(charged_until_, ended);
  balance_ = std::min(balance_ + worth - cost, budget_);
  if (balance_ <= Duration()) Open(ended);
}

void Breaker::Open(Duration now) {
  if (is_open()) return;
  opened_ = now;
  // A tier may answer probes and yet fail the real calls.
  const bool is_relapse = now - closed_ < kLongPause;
  pause_ = is_relapse ? std::min(4 * pause_, kLongPause) : kFirstPause;
}

void Breaker::NoteProbe(Duration began, Duration ended) {
  const bool was_prompt = ended - began <= kWorthOfAnswer;
  if (!is_open() || ended - *opened_ < (was_prompt ? pause_ : kLongPause)) {
    return;
  }
  opened_.reset();
  closed_ = ended;
  balance_ = budget_;
}

}  // namespace cubind::remote
