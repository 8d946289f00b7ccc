#ifndef CUBIND_BASE_STOPWATCH_H_
#define CUBIND_BASE_STOPWATCH_H_

#include <chrono>

#include "absl/time/time.h"

namespace cubind {

// Time since construction. Setting the machine's clock does not affect it.
class Stopwatch {
 public:
  absl::Duration Elapsed() const {
    return absl::FromChrono(std::chrono::steady_clock::now() - start_);
  }

 private:
  std::chrono::steady_clock::time_point start_ =
      std::chrono::steady_clock::now();
};

}  // namespace cubind

#endif  // CUBIND_BASE_STOPWATCH_H_
