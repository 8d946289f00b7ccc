#include "server/workers/worker_pool.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/status_macros.h"
#include "server/failure.h"
#include "server/workers/scratch_folder.h"

namespace cubind {

WorkerPool::WorkerPool(WorkerOptions options) : options_(std::move(options)) {
  ScratchFolder::Sweep(options_.scratch_directory);
}

absl::StatusOr<v1::CompiledKernel> WorkerPool::Compile(
    const v1::Job& job, const Toolchain& toolchain,
    const std::atomic<bool>& cancelled) {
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
                   Acquire(toolchain, cancelled));
  ++compiles_;
  ASSIGN_OR_RETURN(v1::JobResult result, worker->Compile(job, cancelled));
  if (!worker->IsWornOut()) reusable = std::move(worker);

  // The greeting vouches for the other tools, but ptxas is run for each job.
  if (toolchain.ptxas) RETURN_IF_ERROR(toolchain.ptxas->CheckUnchanged());
  if (result.has_failure()) return Fail(result.failure());
  if (result.kernel().binary().empty()) {
    return Fail(Failure::KIND_INTERNAL, "the worker sent no kernel");
  }
  return std::move(*result.mutable_kernel());
}

absl::StatusOr<std::unique_ptr<Worker>> WorkerPool::Acquire(
    const Toolchain& toolchain, const std::atomic<bool>& cancelled) {
  while (std::unique_ptr<Worker> worker = TakeIdle()) {
    if (!worker->HasExited() && worker->Serves(toolchain)) return worker;
  }
  auto worker = std::make_unique<Worker>(options_);
  RETURN_IF_ERROR(worker->Start(cancelled));
  if (worker->Serves(toolchain)) return worker;
  RETURN_IF_ERROR(toolchain.worker.CheckUnchanged());
  RETURN_IF_ERROR(toolchain.libdevice.CheckUnchanged());
  return Fail(
      Failure::KIND_TOOLCHAIN,
      options_.program.native() +
          " loaded other files than those that the daemon fingerprinted");
}

std::unique_ptr<Worker> WorkerPool::TakeIdle() {
  absl::MutexLock lock(mutex_);
  if (idle_.empty()) return nullptr;
  std::unique_ptr<Worker> worker = std::move(idle_.back());
  idle_.pop_back();
  return worker;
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
