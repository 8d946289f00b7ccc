// Measures how long a launch takes on the GPU.

#ifndef CUBIND_CLIENT_LAUNCH_TIMER_H_
#define CUBIND_CLIENT_LAUNCH_TIMER_H_

#include <functional>
#include <vector>

#include "client/launch/driver.h"

namespace cubind::client {

// Works in the current context. Not thread-safe.
class Timer {
 public:
  using Launch = std::function<Status(CUstream)>;

  Timer(const Driver& driver, CUstream stream)
      : driver_(driver), stream_(stream) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer();

  // Each returns the median in microseconds. cubind_launch.h compares the two.
  StatusOr<double> WithEvents(const Launch& launch);
  StatusOr<double> WithGraph(const Launch& launch);

  // The time of each of `count` launches with a cold L2 cache, for a race.
  StatusOr<std::vector<double>> Samples(const Launch& launch, int count) {
    return Times(launch, count, /*flushes_cache=*/true);
  }

 private:
  // How many launches fill the time that a measurement may take.
  StatusOr<int> Repeats(const Launch& launch);
  StatusOr<double> Median(const Launch& launch, int repeats,
                          bool flushes_cache);
  StatusOr<std::vector<double>> Times(const Launch& launch, int repeats,
                                      bool flushes_cache);
  StatusOr<CUgraphExec> Capture(const Launch& launch, int repeats);
  void FlushCache();

  const Driver& driver_;
  const CUstream stream_;
  std::vector<CUevent> events_;
  CUdeviceptr flush_buffer_ = 0;
};

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LAUNCH_TIMER_H_
