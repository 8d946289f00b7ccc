#ifndef CUBIND_CLIENT_CLI_COMMON_PARALLEL_H_
#define CUBIND_CLIENT_CLI_COMMON_PARALLEL_H_

#include <atomic>
#include <functional>
#include <thread>

#include "base/parallel.h"

namespace cubind::cli {

// Calls `work` for each index below `count`, on up to `jobs` threads. After a
// call returns false, no more are started. If `jobs` is 0, there are more
// threads than a daemon has workers, so that no worker idles between kernels.
inline void ParallelFor(size_t count, size_t jobs,
                        const std::function<bool(size_t)>& work) {
  if (jobs == 0) jobs = std::thread::hardware_concurrency() + 2;
  std::atomic<bool> has_stopped = false;
  RunInParallel(count, jobs, [&](size_t i) {
    if (!has_stopped && !work(i)) has_stopped = true;
  });
}

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_COMMON_PARALLEL_H_
