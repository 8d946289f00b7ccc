#include "server/workers/worker_pool.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/status_macros.h"
#include "server/failure.h"
#include "server/workers/scratch_folder.h"

namespace cubind {

WorkerPool::WorkerPool(WorkerOptions options, uint32_t size)
    : options_(std::move(options)), size_(size) {
  ScratchFolder::Sweep(options_.scratch_directory);
}

absl::StatusOr<v1::CompiledKernel> WorkerPool::Compile(
    const Flavor& flavor, const google::protobuf::MessageLite& job,
    Errand& errand) {
  std::unique_ptr<Worker> reusable;
  {
    absl::MutexLock lock(mutex_);
    ++busy_;
  }
  const absl::Cleanup release = [&] {
    absl::MutexLock lock(mutex_);
    --busy_;
    if (reusable) idle_.push_back(std::move(reusable));
  };

  ASSIGN_OR_RETURN(std::unique_ptr<Worker> worker,
                   Acquire(flavor, errand.cancelled));
  if (!std::exchange(errand.reached_worker, true)) ++compiles_;
  ASSIGN_OR_RETURN(v1::JobResult result,
                   worker->Compile(job, errand.cancelled));
  if (!worker->IsWornOut()) reusable = std::move(worker);

  if (result.has_failure()) return Fail(result.failure());
  if (result.kernel().binary().empty()) {
    return Fail(Failure::KIND_INTERNAL, "the worker sent no kernel");
  }
  return std::move(*result.mutable_kernel());
}

absl::StatusOr<v1::Greeting> WorkerPool::Interview(const Flavor& flavor) const {
  const std::atomic<bool> never_cancelled = false;
  Worker worker(options_, flavor);
  RETURN_IF_ERROR(worker.Start(never_cancelled));
  return worker.greeting();
}

absl::StatusOr<std::unique_ptr<Worker>> WorkerPool::Acquire(
    const Flavor& flavor, const std::atomic<bool>& cancelled) {
  while (std::unique_ptr<Worker> worker = TakeIdle(flavor)) {
    if (!worker->HasExited()) return worker;
  }
  auto worker = std::make_unique<Worker>(options_, flavor);
  RETURN_IF_ERROR(worker->Start(cancelled));
  if (flavor.Matches(worker->greeting())) return worker;
  return Fail(
      Failure::KIND_TOOLCHAIN,
      flavor.arguments.front() +
          " loaded other files than those that the daemon fingerprinted");
}

std::unique_ptr<Worker> WorkerPool::TakeIdle(const Flavor& flavor) {
  std::unique_ptr<Worker> displaced;  // Destroyed outside the lock.
  absl::MutexLock lock(mutex_);
  for (auto it = idle_.end(); it != idle_.begin();) {
    if ((*--it)->flavor() != flavor) continue;
    std::unique_ptr<Worker> worker = std::move(*it);
    idle_.erase(it);
    return worker;
  }
  if (!idle_.empty() && busy_ + idle_.size() > size_) {
    displaced = std::move(idle_.front());
    idle_.erase(idle_.begin());
  }
  return nullptr;
}

void WorkerPool::Shrink() {
  std::vector<std::unique_ptr<Worker>> ended;  // Destroyed outside the lock.
  absl::MutexLock lock(mutex_);
  for (std::unique_ptr<Worker>& worker : idle_) {
    if (worker->idle_time() >= options_.idle_time || worker->HasExited()) {
      ended.push_back(std::move(worker));
    }
  }
  std::erase(idle_, nullptr);
}

uint64_t WorkerPool::workers() const {
  absl::MutexLock lock(mutex_);
  return busy_ + idle_.size();
}

}  // namespace cubind
