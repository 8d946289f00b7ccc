#ifndef CUBIND_CLIENT_BACKOFF_H_
#define CUBIND_CLIENT_BACKOFF_H_

#include <algorithm>
#include <chrono>
#include <thread>

#include "client/patience.h"

namespace cubind::client {

// Paces the turns of a waiting loop with growing sleeps. It counts the time
// that it asked to sleep, so a job that was suspended does not wake up to find
// its patience spent.
class Backoff {
 public:
  explicit Backoff(Milliseconds budget) : left_(budget) {}

  // Returns false, without sleeping, once the budget is spent.
  bool Sleep() {
    if (left_ <= Milliseconds(0) || Patience::HasRunOutHere()) return false;
    std::this_thread::sleep_for(next_);  // Resumes after EINTR.
    left_ -= next_;
    next_ = std::min(next_ + next_ / 4 + Milliseconds(1), kLongestSleep);
    return true;
  }

  // Counts time that a turn took by itself.
  void Spend(std::chrono::nanoseconds time) {
    left_ -= std::chrono::duration_cast<Milliseconds>(time);
  }

 private:
  static constexpr Milliseconds kLongestSleep{50};

  Milliseconds left_;
  Milliseconds next_{1};
};

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_BACKOFF_H_
