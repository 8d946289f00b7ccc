#include "server/workers/worker_pool.h"

#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/elf.h"
#include "base/status_macros.h"
#include "server/failure.h"
#include "server/sandbox/scratch_folder.h"
#include "spdlog/spdlog.h"

namespace cubind {

namespace {

bool IsCrash(const absl::Status& status) {
  const std::optional<Failure> failure = FailureOf(status);
  if (!failure) return false;
  return failure->kind() == Failure::KIND_WORKER_CRASHED ||
         (failure->kind() == Failure::KIND_ASSEMBLER && failure->signal() != 0);
}

}  // namespace

WorkerPool::WorkerPool(WorkerOptions options, const Sandbox& sandbox,
                       uint32_t size)
    : options_(std::move(options)),
      sandbox_(sandbox),
      size_(size),
      interviews_(size) {
  ScratchFolder::Sweep(options_.sandbox.scratch_directory);
}

absl::StatusOr<v1::CompiledKernel> WorkerPool::Compile(
    const Flavor& flavor, const google::protobuf::MessageLite& job,
    Errand& errand) {
  absl::StatusOr<v1::CompiledKernel> kernel = TryOnce(flavor, job, errand);
  if (!IsCrash(kernel.status())) return kernel;
  // The cause may be an earlier job's damage, or the out-of-memory killer.
  ++crashes_;
  spdlog::warn("trying again after {}", Quoted(kernel.status().message()));
  kernel = TryOnce(flavor, job, errand);
  if (IsCrash(kernel.status())) ++crashes_;
  return kernel;
}

absl::StatusOr<v1::CompiledKernel> WorkerPool::TryOnce(
    const Flavor& flavor, const google::protobuf::MessageLite& job,
    Errand& errand) {
  std::unique_ptr<Worker> reusable;
  {
    MutexLock lock(mutex_);
    ++busy_;
  }
  const absl::Cleanup release = [&] {
    MutexLock lock(mutex_);
    --busy_;
    if (reusable) idle_.push_back(std::move(reusable));
  };

  ASSIGN_OR_RETURN(std::unique_ptr<Worker> worker,
                   Acquire(flavor, errand.cancelled));
  if (!std::exchange(errand.reached_worker, true)) ++compiles_;
  ASSIGN_OR_RETURN(v1::JobResult result,
                   worker->Compile(job, errand.cancelled));
  // These may come of the worker's own state, as when its folder was removed.
  const bool is_suspect = result.failure().kind() == Failure::KIND_INTERNAL ||
                          result.failure().kind() == Failure::KIND_TOOLCHAIN;
  if (!is_suspect && !worker->IsWornOut()) reusable = std::move(worker);

  if (result.has_failure()) return Fail(result.failure());
  // Triton passes on whatever its assembler wrote.
  if (const char* defect = ReadElf(result.kernel().binary()).defect) {
    return Fail(
        Failure::KIND_ASSEMBLER,
        absl::StrCat("the assembler reported success but gave ", defect));
  }
  return std::move(*result.mutable_kernel());
}

absl::StatusOr<v1::Greeting> WorkerPool::Interview(const Flavor& flavor) const {
  const std::atomic<bool> never_cancelled = false;
  interviews_.acquire();
  const absl::Cleanup release = [this] { interviews_.release(); };
  Worker worker(options_, sandbox_, flavor);
  RETURN_IF_ERROR(worker.Start(never_cancelled));
  return worker.greeting();
}

absl::StatusOr<std::unique_ptr<Worker>> WorkerPool::Acquire(
    const Flavor& flavor, const std::atomic<bool>& cancelled) {
  while (std::unique_ptr<Worker> worker = TakeIdle(flavor)) {
    if (!worker->HasExited()) return worker;
  }
  auto worker = std::make_unique<Worker>(options_, sandbox_, flavor);
  RETURN_IF_ERROR(worker->Start(cancelled));
  if (flavor.Matches(worker->greeting())) return worker;
  return Fail(
      Failure::KIND_TOOLCHAIN,
      flavor.arguments.front() +
          " loaded other files than those that the daemon fingerprinted");
}

std::unique_ptr<Worker> WorkerPool::TakeIdle(const Flavor& flavor) {
  std::unique_ptr<Worker> displaced;  // Destroyed outside the lock.
  MutexLock lock(mutex_);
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
  MutexLock lock(mutex_);
  for (std::unique_ptr<Worker>& worker : idle_) {
    if (worker->idle_time() >= options_.idle_time || worker->HasExited()) {
      ended.push_back(std::move(worker));
    }
  }
  std::erase(idle_, nullptr);
}

uint64_t WorkerPool::workers() const {
  MutexLock lock(mutex_);
  return busy_ + idle_.size();
}

}  // namespace cubind
