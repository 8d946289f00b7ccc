#ifndef CUBIND_CACHE_REMOTE_BREAKER_H_
#define CUBIND_CACHE_REMOTE_BREAKER_H_

#include <optional>

#include "absl/time/time.h"

namespace cubind::remote {

// Decides when the shared tier is not worth waiting for. Counting failures
// would miss a tier that is merely slow, so it keeps an account of time: each
// call costs its duration, and earns what its answer was worth. It opens when
// the account is empty, or a call gets no answer, and closes after a probe.
//
// Times are since any one moment. Not thread-safe.
class Breaker {
 public:
  using Duration = absl::Duration;

  // What a healthy round trip may take, and the least that a hit saves.
  static constexpr Duration kWorthOfAnswer = absl::Milliseconds(2);
  static constexpr Duration kWorthOfEntry = absl::Milliseconds(50);
  // How long a tier that stays slow is left alone.
  static constexpr Duration kLongPause = absl::Seconds(30);

  explicit Breaker(Duration budget) : budget_(budget), balance_(budget) {}

  bool is_open() const { return opened_.has_value(); }

  // Time that several calls spent together is charged once.
  void Charge(Duration began, Duration ended, Duration worth);

  void Open(Duration now);

  // For a probe that got an answer.
  void NoteProbe(Duration began, Duration ended);

 private:
  const Duration budget_;
  Duration balance_;
  Duration charged_until_;
  std::optional<Duration> opened_;
  Duration closed_ = -absl::InfiniteDuration();
  Duration pause_;
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_BREAKER_H_
