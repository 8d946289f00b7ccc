#ifndef CUBIND_SERVER_WORKERS_WORKER_H_
#define CUBIND_SERVER_WORKERS_WORKER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/stopwatch.h"
#include "base/unique_fd.h"
#include "proto/worker.pb.h"
#include "server/process/child_process.h"
#include "server/sandbox/sandbox.h"
#include "server/workers/flavor.h"
#include "server/workers/options.h"

namespace cubind {

// One worker process, and the daemon's side of proto/worker.proto. No call
// blocks past the time limit, or for long once `cancelled` is set. After an
// error the worker is fit only to be destroyed. Not thread-safe.
class Worker {
 public:
  // `options` and `sandbox` must outlive the worker.
  Worker(const WorkerOptions& options, const Sandbox& sandbox, Flavor flavor);

  // Runs the program, and waits for its greeting.
  absl::Status Start(const std::atomic<bool>& cancelled);

  // An error means that the process died, overran a limit or was cancelled.
  // What the compiler thinks of the job is in the result.
  absl::StatusOr<v1::JobResult> Compile(
      const google::protobuf::MessageLite& job,
      const std::atomic<bool>& cancelled);

  const Flavor& flavor() const { return flavor_; }
  const v1::Greeting& greeting() const { return greeting_; }

  bool HasExited() const { return process_->HasExited(); }

  // Whether it is time to recycle it.
  bool IsWornOut() const;

  absl::Duration idle_time() const { return idle_.Elapsed(); }

 private:
  // One exchange of messages, to which the limits apply.
  struct Turn {
    const std::atomic<bool>& cancelled;
    Stopwatch time;
    Stopwatch since_memory_check;
  };

  absl::Status Send(const google::protobuf::MessageLite& message, Turn& turn);
  absl::Status Receive(google::protobuf::MessageLite& message, Turn& turn);
  absl::Status Wait(short events, Turn& turn);
  absl::Status Crashed();
  // `deed` is such as "did not finish".
  absl::Status Overran(v1::Failure::Kind kind, std::string_view deed) const;

  const WorkerOptions& options_;
  const Flavor flavor_;
  Cell cell_;
  UniqueFd socket_;
  std::unique_ptr<ChildProcess> process_;
  v1::Greeting greeting_;
  size_t processes_at_rest_ = SIZE_MAX;
  uint32_t compiles_ = 0;
  Stopwatch idle_;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_WORKERS_WORKER_H_
