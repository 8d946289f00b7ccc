#ifndef CUBIND_SERVER_WORKERS_WORKER_POOL_H_
#define CUBIND_SERVER_WORKERS_WORKER_POOL_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "proto/worker.pb.h"
#include "server/toolchain/toolchain.h"
#include "server/workers/options.h"
#include "server/workers/worker.h"

namespace cubind {

// Keeps workers warm between compiles. It starts one whenever none is free, so
// the number of concurrent callers bounds its size. Thread-safe.
class WorkerPool {
 public:
  explicit WorkerPool(WorkerOptions options);

  // Returns a kernel only if `toolchain` is what made it. If a tool has been
  // replaced since, the error is Unavailable: the request needs a new key.
  absl::StatusOr<v1::CompiledKernel> Compile(
      const v1::Job& job, const Toolchain& toolchain,
      const std::atomic<bool>& cancelled);

  // Ends the workers that have been idle for too long, and buries dead ones.
  void Shrink();

  // Workers alive now, and jobs that have reached one.
  uint64_t workers() const;
  uint64_t compiles() const { return compiles_; }

 private:
  absl::StatusOr<std::unique_ptr<Worker>> Acquire(
      const Toolchain& toolchain, const std::atomic<bool>& cancelled);
  std::unique_ptr<Worker> TakeIdle();

  const WorkerOptions options_;
  std::atomic<uint64_t> compiles_ = 0;
  mutable absl::Mutex mutex_;
  // Used from the back, so that a light load lets the others age and end.
  std::vector<std::unique_ptr<Worker>> idle_ ABSL_GUARDED_BY(mutex_);
  uint64_t busy_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_WORKERS_WORKER_POOL_H_
