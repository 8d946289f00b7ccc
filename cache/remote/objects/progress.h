#ifndef CUBIND_CACHE_REMOTE_OBJECTS_PROGRESS_H_
#define CUBIND_CACHE_REMOTE_OBJECTS_PROGRESS_H_

#include <atomic>
#include <cstdint>

#include "absl/time/time.h"
#include "base/stopwatch.h"

namespace cubind::remote {

// What a call and the thread that waits for it tell each other. Times are
// measured from the call's start. Thread-safe.
class Progress {
 public:
  // The call abandons itself after `limit`.
  explicit Progress(absl::Duration limit = absl::InfiniteDuration())
      : limit_(limit) {}

  // The call has sent or received this many bytes in all.
  void NoteBytes(uint64_t bytes) {
    if (bytes_.exchange(bytes) != bytes) {
      last_change_ = absl::ToInt64Nanoseconds(Elapsed());
    }
  }

  // Says what is wrong if the call should time out now. Takes a literal.
  void set_timeout_message(const char* message) { timeout_message_ = message; }
  const char* timeout_message() const { return timeout_message_; }

  // Nobody waits for an abandoned call, so it should end if it can.
  void Abandon() { is_abandoned_ = true; }
  bool is_abandoned() const { return is_abandoned_ || Elapsed() > limit_; }

  absl::Duration Elapsed() const { return clock_.Elapsed(); }
  uint64_t bytes() const { return bytes_; }
  absl::Duration last_change() const {
    return absl::Nanoseconds(last_change_.load());
  }

 private:
  const absl::Duration limit_;
  const Stopwatch clock_;
  std::atomic<uint64_t> bytes_ = 0;
  std::atomic<int64_t> last_change_ = 0;
  std::atomic<const char*> timeout_message_ = "it did not answer in time";
  std::atomic<bool> is_abandoned_ = false;
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_OBJECTS_PROGRESS_H_
