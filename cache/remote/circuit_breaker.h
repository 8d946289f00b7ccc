#ifndef CUBIND_CACHE_REMOTE_CIRCUIT_BREAKER_H_
#define CUBIND_CACHE_REMOTE_CIRCUIT_BREAKER_H_

#include <optional>

#include "absl/time/time.h"

namespace cubind::remote {

// Decides when the shared tier is not worth waiting for. Counting failures
// would miss a tier that is merely slow, so it keeps a budget of time: each
// call spends its duration, and is credited with the time that its answer
// saved. It opens when the budget is spent, or a call gets no answer, and
// closes after a probe.
//
// Times are measured from any fixed moment. Not thread-safe.
class CircuitBreaker {
 public:
  using Duration = absl::Duration;

  // The least that a hit saves.
  static constexpr Duration kCreditForEntry = absl::Milliseconds(50);
  // An error saves nothing, but a prompt one does no harm.
  static constexpr Duration kCreditForError = absl::Milliseconds(2);
  // How long a tier that stays slow is bypassed.
  static constexpr Duration kLongPause = absl::Seconds(30);

  CircuitBreaker(Duration budget, Duration usual_round_trip)
      : budget_(budget),
        usual_round_trip_(usual_round_trip),
        balance_(budget) {}

  bool is_open() const { return opened_.has_value(); }

  // Time in which several calls overlap is charged only once, and so to
  // the first that ends. It therefore stays closed while `expected_credit`,
  // which the others may still earn, would cover the debt.
  void Charge(Duration began, Duration ended, Duration credit,
              Duration expected_credit = absl::ZeroDuration());

  void Open(Duration now);

  // Records a probe that got an answer, which may have been a refusal.
  void NoteProbe(Duration began, Duration ended, bool was_refused = false);

 private:
  const Duration budget_;
  const Duration usual_round_trip_;
  Duration balance_;
  Duration charged_until_;
  std::optional<Duration> opened_;
  Duration closed_ = -absl::InfiniteDuration();
  Duration pause_;
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_CIRCUIT_BREAKER_H_
