#include "cache/remote/circuit_breaker.h"

#include <algorithm>

namespace cubind::remote {
namespace {

constexpr absl::Duration kFirstPause = absl::Seconds(1);

}  // namespace

void CircuitBreaker::Charge(Duration began, Duration ended, Duration credit,
                            Duration expected_credit) {
  const Duration cost =
      std::max(ended - std::max(began, charged_until_), Duration());
  charged_until_ = std::max(charged_until_, ended);
  balance_ = std::min(balance_ + credit - cost, budget_);
  if (balance_ + expected_credit <= Duration()) Open(ended);
}

void CircuitBreaker::Open(Duration now) {
  if (is_open()) return;
  opened_ = now;
  // The pause grows, because a tier may answer probes and yet fail real calls.
  const bool is_relapse = now - closed_ < kLongPause;
  pause_ = is_relapse ? std::min(4 * pause_, kLongPause) : kFirstPause;
}

void CircuitBreaker::NoteProbe(Duration began, Duration ended,
                               bool was_refused) {
  const bool was_prompt = !was_refused && ended - began <= usual_round_trip_;
  if (!is_open() || ended - *opened_ < (was_prompt ? pause_ : kLongPause)) {
    return;
  }
  opened_.reset();
  closed_ = ended;
  balance_ = budget_;
}

}  // namespace cubind::remote
