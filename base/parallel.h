#ifndef CUBIND_BASE_PARALLEL_H_
#define CUBIND_BASE_PARALLEL_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <system_error>
#include <thread>
#include <vector>

namespace cubind {

// Calls `work` with each number below `count`, on up to `threads` threads, of
// which the caller's is one.
inline void RunInParallel(size_t count, size_t threads,
                          const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  const auto run = [&] {
    for (size_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::jthread> helpers;
  for (size_t i = 1; i < std::min(count, threads); ++i) {
    try {
      helpers.emplace_back(run);
    } catch (const std::system_error&) {
      break;  // The threads that did start do all of the work.
    }
  }
  run();
}

}  // namespace cubind

#endif  // CUBIND_BASE_PARALLEL_H_
