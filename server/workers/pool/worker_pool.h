#ifndef CUBIND_SERVER_WORKERS_POOL_WORKER_POOL_H_
#define CUBIND_SERVER_WORKERS_POOL_WORKER_POOL_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <semaphore>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "proto/worker.pb.h"
#include "server/workers/pool/memory_budget.h"
#include "server/workers/pool/options.h"
#include "server/workers/pool/worker.h"

namespace cubind {

// The state of one request's compile, which may run more than one job.
struct CompileContext {
  const std::atomic<bool>& cancelled;
  bool reached_worker = false;
};

// Keeps workers of every spec running between compiles, and all of them
// together within the memory budget. Thread-safe.
class WorkerPool {
 public:
  // With at most `size` concurrent callers there are at most `size` workers: a
  // new one takes the place of an idle one with another spec. `sandbox` must
  // outlive the pool.
  WorkerPool(WorkerOptions options, const Sandbox& sandbox, uint32_t size);

  // Runs the job on a worker whose greeting matches the spec. After a crash of
  // the worker or its assembler, it tries once more. A job that had to make
  // room for older ones runs again when they are done.
  absl::StatusOr<v1::CompiledKernel> Compile(
      const WorkerSpec& spec, const google::protobuf::MessageLite& job,
      CompileContext& context);

  // Starts workers, as far as there is room, until `count` could compile with
  // the spec at once. It returns when they have started or `caller_left`, which
  // is polled, is true. A failure is left for a compile to find.
  void Prepare(const WorkerSpec& spec, uint32_t count,
               absl::FunctionRef<bool()> caller_left);

  // Starts a worker only to read its greeting.
  absl::StatusOr<v1::Greeting> Probe(const WorkerSpec& spec);

  // Ends the workers that have been idle for too long or whose memory builds
  // need, and reaps dead ones.
  void EndIdleWorkers();

  // The workers alive now, and the requests that have reached one.
  uint64_t workers() const;
  uint64_t compiles() const { return compiles_; }
  uint64_t crashes() const { return crashes_; }

  // Whether a worker could not start, in a way that the daemon's own rlimits
  // can explain. Later workers are then likely to fail too.
  bool IsBlockedByRlimits() const { return is_blocked_by_rlimits_; }

  const Sandbox& sandbox() const { return sandbox_; }
  MemoryBudget& memory_budget() { return budget_; }

 private:
  // A worker that Prepare is starting. Guarded by `mutex_`.
  struct PendingStart {
    const WorkerSpec spec;
    bool has_ended = false;
    std::unique_ptr<Worker> worker;  // For the compile that waits for it.
  };

  // Calls `run`, whose workers count toward the budget. If it has to make room,
  // it is called a second time, with priority over all other work.
  template <typename Result>
  absl::StatusOr<Result> WithinBudget(
      const std::atomic<bool>& cancelled,
      absl::FunctionRef<absl::StatusOr<Result>(const WorkerControl&)> run);
  absl::StatusOr<v1::CompiledKernel> CompileWithRetry(
      const WorkerSpec& spec, const google::protobuf::MessageLite& job,
      CompileContext& context, const WorkerControl& control);
  absl::StatusOr<std::unique_ptr<Worker>> Acquire(const WorkerSpec& spec,
                                                  const WorkerControl& control);
  std::vector<std::shared_ptr<PendingStart>> ReserveStarts(
      const WorkerSpec& spec, uint32_t count);
  // Gives null if the worker fails, or does not fit in the memory budget.
  std::unique_ptr<Worker> TryToStart(const WorkerSpec& spec,
                                     const std::atomic<bool>& cancelled);
  void FinishStart(const std::shared_ptr<PendingStart>& start,
                   std::unique_ptr<Worker> worker);
  // Starts a second worker if the first dies before its greeting.
  absl::StatusOr<std::unique_ptr<Worker>> StartWorker(
      const WorkerSpec& spec, const WorkerControl& control);
  // Gives an idle worker with the spec, or waits for one that is starting. If
  // there is neither, it returns null and makes room for a new one.
  std::unique_ptr<Worker> TakeIdle(const WorkerSpec& spec,
                                   const std::atomic<bool>& cancelled);
  // Ends the idle workers for which the busy ones leave no memory.
  void FitIdleWorkersInBudget();

  const WorkerOptions options_;
  const Sandbox& sandbox_;
  const uint32_t size_;
  // Probes do not go through the queue, so they need a limit of their own.
  std::counting_semaphore<> probes_;
  MemoryBudget budget_;
  std::atomic<uint64_t> crashes_ = 0;
  std::atomic<uint64_t> compiles_ = 0;
  std::atomic<bool> is_blocked_by_rlimits_ = false;
  mutable Mutex mutex_;
  // Taken from the back, so that under a light load the others stay idle and
  // are ended.
  std::vector<std::unique_ptr<Worker>> idle_ ABSL_GUARDED_BY(mutex_);
  // Those for which no compile waits yet.
  std::vector<std::shared_ptr<PendingStart>> starting_ ABSL_GUARDED_BY(mutex_);
  CondVar start_ended_;
  uint64_t busy_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_WORKERS_POOL_WORKER_POOL_H_
