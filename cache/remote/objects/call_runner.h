#ifndef CUBIND_CACHE_REMOTE_OBJECTS_CALL_RUNNER_H_
#define CUBIND_CACHE_REMOTE_OBJECTS_CALL_RUNNER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/status_macros.h"
#include "cache/remote/objects/progress.h"

namespace cubind::remote {

// Bounds the wait for calls that cannot be interrupted, such as those on a
// frozen mount or to a hung credential helper. Each runs on a thread of a pool,
// and is left there if it takes too long. So a call must own all that it uses.
// Thread-safe.
class CallRunner {
 public:
  // Calls that never return use up this many threads, and no more.
  static constexpr int kMaxThreads = 128;
  static constexpr absl::Duration kCheckInterval = absl::Milliseconds(150);

  // A call may be silent for the timeout plus the transfer time of its bytes,
  // and may take the timeout plus ten times that in all.
  struct Limits {
    // The call's bytes are at least this many.
    uint64_t bytes = 0;
    absl::Duration extra_timeout;
    // Runs on the caller's thread after each kCheckInterval of waiting. If it
    // returns true, the call is abandoned.
    std::function<bool()> is_needless;
  };

  explicit CallRunner(absl::Duration timeout);
  ~CallRunner() { Close(); }

  // Gives the result of `call(progress)`, or Unavailable if it is abandoned.
  template <typename Call>
  std::invoke_result_t<Call, Progress&> Run(const Limits& limits, Call call) {
    const auto result =
        std::make_shared<std::invoke_result_t<Call, Progress&>>();
    RETURN_IF_ERROR(
        Await(limits, [result, call = std::move(call)](Progress& progress) {
          *result = call(progress);
        }));
    return std::move(*result);
  }

  // Makes a call that nobody waits for, if a thread can be had.
  void Post(std::function<void(Progress&)> call);

  // Ends the waits in progress, and refuses later calls.
  void Close();

 private:
  struct Job;
  class Pool;

  absl::Status Await(const Limits& limits, std::function<void(Progress&)> call);

  const absl::Duration timeout_;
  const std::shared_ptr<Pool> pool_;  // Shared with its threads.
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_OBJECTS_CALL_RUNNER_H_
