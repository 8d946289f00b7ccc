#include "server/workers/pool/worker_pool.h"

#include <algorithm>
#include <optional>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/elf.h"
#include "base/status_macros.h"
#include "server/common/failure.h"
#include "server/workers/process/resources.h"
#include "server/workers/sandbox/state_folders.h"
#include "spdlog/spdlog.h"

namespace cubind {

namespace {

constexpr int kAttempts = 2;
constexpr absl::Duration kStartPollInterval = absl::Milliseconds(100);

absl::StatusOr<v1::CompiledKernel> KernelOf(
    absl::StatusOr<v1::JobResult> result) {
  RETURN_IF_ERROR(result.status());
  if (result->has_failure()) return Fail(result->failure());
  // Triton passes on whatever its assembler wrote.
  if (const char* defect = ReadElf(result->kernel().binary()).defect) {
    return Fail(
        Failure::KIND_ASSEMBLER,
        absl::StrCat("the assembler reported success but gave ", defect));
  }
  return std::move(*result->mutable_kernel());
}

bool IsCrash(const absl::Status& status) {
  const std::optional<Failure> failure = FailureOf(status);
  if (!failure) return false;
  return failure->kind() == Failure::KIND_WORKER_CRASHED ||
         (failure->kind() == Failure::KIND_ASSEMBLER && failure->signal() != 0);
}

// These failures may be caused by the worker's state, as when its folder was
// removed or a tool was killed while the worker asked for its version.
bool MayBeWorkersFault(const absl::Status& status) {
  const Failure::Kind kind = KindOf(status);
  return kind == Failure::KIND_INTERNAL || kind == Failure::KIND_TOOLCHAIN;
}

// A worker has the daemon's rlimits, which the client may not have. A crash
// that they can explain says nothing about the kernel, so it is reported with
// no signal: the client then compiles by itself, and no quarantine follows.
absl::Status AttributeToRlimits(const absl::Status& crash) {
  const Failure failure = FailureOf(crash).value_or(Failure());
  const std::string limits =
      RlimitsThatMayCause(static_cast<int>(failure.signal()));
  if (limits.empty()) return crash;
  return Fail(Failure::KIND_LIMIT_EXCEEDED,
              absl::StrCat("under the limits that the daemon inherited (",
                           limits, "), ", crash.message()));
}

}  // namespace

WorkerPool::WorkerPool(WorkerOptions options, const Sandbox& sandbox,
                       uint32_t size)
    : options_(std::move(options)),
      sandbox_(sandbox),
      size_(size),
      probes_(size),
      budget_(options_.memory_budget) {
  ScratchFolder::Sweep(options_.sandbox.scratch_directory);
}

template <typename Result>
absl::StatusOr<Result> WorkerPool::WithinBudget(
    const std::atomic<bool>& cancelled,
    absl::FunctionRef<absl::StatusOr<Result>(const WorkerControl&)> run) {
  MemoryBudget::Reservation reservation(budget_);
  bool must_make_room = false;
  const auto check_memory = [&](uint64_t bytes) {
    must_make_room = !reservation.Resize(bytes);
    if (must_make_room) return absl::ResourceExhaustedError("over the budget");
    FitIdleWorkersInBudget();
    return absl::OkStatus();
  };
  absl::StatusOr<Result> result = run({cancelled, check_memory});
  if (!must_make_room) return result;
  spdlog::warn(
      "the workers need more than {} MiB, the daemon's worker_memory_budget; "
      "one was ended, and its work waits for the others",
      options_.memory_budget >> 20);
  RETURN_IF_ERROR(reservation.WaitUntilOldest(cancelled));
  return run({cancelled, check_memory});
}

absl::StatusOr<v1::CompiledKernel> WorkerPool::Compile(
    const WorkerSpec& spec, const google::protobuf::MessageLite& job,
    CompileContext& context) {
  absl::StatusOr<v1::CompiledKernel> kernel = WithinBudget<v1::CompiledKernel>(
      context.cancelled, [&](const WorkerControl& control) {
        return CompileWithRetry(spec, job, context, control);
      });
  FitIdleWorkersInBudget();
  return kernel;
}

absl::StatusOr<v1::CompiledKernel> WorkerPool::CompileWithRetry(
    const WorkerSpec& spec, const google::protobuf::MessageLite& job,
    CompileContext& context, const WorkerControl& control) {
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

  for (int attempt = 1;; ++attempt) {
    ASSIGN_OR_RETURN(std::unique_ptr<Worker> worker, Acquire(spec, control));
    if (!std::exchange(context.reached_worker, true)) ++compiles_;
    absl::StatusOr<v1::JobResult> result = worker->Compile(job, control);
    const bool has_answered = result.ok();
    absl::StatusOr<v1::CompiledKernel> kernel = KernelOf(std::move(result));
    const absl::Status& status = kernel.status();
    if (!IsCrash(status) && !MayBeWorkersFault(status)) {
      if (has_answered && !worker->NeedsRecycling())
        reusable = std::move(worker);
      return kernel;
    }
    if (IsCrash(status)) ++crashes_;
    if (attempt == kAttempts)
      return IsCrash(status) ? AttributeToRlimits(status) : status;
    // Retry on another worker, since an earlier job may have damaged this one,
    // or the out-of-memory killer may have ended it.
    spdlog::warn("trying again after {}", Quoted(status.message()));
  }
}

void WorkerPool::Prepare(const WorkerSpec& spec, uint32_t count,
                         absl::FunctionRef<bool()> caller_left) {
  const auto starts = ReserveStarts(spec, count);
  std::atomic<bool> cancelled = false;
  std::vector<std::jthread> threads;
  for (const std::shared_ptr<PendingStart>& start : starts) {
    try {
      threads.emplace_back(
          [&] { FinishStart(start, TryToStart(spec, cancelled)); });
    } catch (const std::system_error&) {
      FinishStart(start, nullptr);
    }
  }
  for (const std::shared_ptr<PendingStart>& start : starts) {
    for (bool has_ended = false; !has_ended;) {
      if (caller_left()) cancelled = true;
      MutexLock lock(mutex_);
      has_ended = start_ended_.Wait(mutex_, kStartPollInterval,
                                    [&] { return start->has_ended; });
    }
  }
  FitIdleWorkersInBudget();
}

std::vector<std::shared_ptr<WorkerPool::PendingStart>>
WorkerPool::ReserveStarts(const WorkerSpec& spec, uint32_t count) {
  MutexLock lock(mutex_);
  // A busy worker probably serves the same job, so it counts as having the
  // spec.
  const uint64_t in_use = busy_ + starting_.size();
  const uint64_t suitable =
      in_use + std::ranges::count(idle_, spec, &Worker::spec);
  std::vector<std::shared_ptr<PendingStart>> starts;
  while (suitable + starts.size() < count &&
         in_use + idle_.size() + starts.size() < size_) {
    starts.push_back(std::make_shared<PendingStart>(PendingStart{spec}));
    starting_.push_back(starts.back());
  }
  return starts;
}

std::unique_ptr<Worker> WorkerPool::TryToStart(
    const WorkerSpec& spec, const std::atomic<bool>& cancelled) {
  MemoryBudget::Reservation reservation(budget_);
  const auto check_memory = [&](uint64_t bytes) {
    return reservation.Resize(bytes)
               ? absl::OkStatus()
               : absl::ResourceExhaustedError("over the budget");
  };
  auto worker = std::make_unique<Worker>(options_, sandbox_, spec);
  const bool is_ready = worker->Start({cancelled, check_memory}).ok() &&
                        spec.Matches(worker->greeting());
  return is_ready ? std::move(worker) : nullptr;
}

void WorkerPool::FinishStart(const std::shared_ptr<PendingStart>& start,
                             std::unique_ptr<Worker> worker) {
  MutexLock lock(mutex_);
  const bool is_awaited = std::erase(starting_, start) == 0;
  if (is_awaited) {
    start->worker = std::move(worker);
  } else if (worker) {
    idle_.push_back(std::move(worker));
  }
  start->has_ended = true;
  start_ended_.NotifyAll();
}

absl::StatusOr<v1::Greeting> WorkerPool::Probe(const WorkerSpec& spec) {
  const std::atomic<bool> never_cancelled = false;
  probes_.acquire();
  const absl::Cleanup release = [this] { probes_.release(); };
  return WithinBudget<v1::Greeting>(
      never_cancelled,
      [&](const WorkerControl& control) -> absl::StatusOr<v1::Greeting> {
        ASSIGN_OR_RETURN(const auto worker, StartWorker(spec, control));
        return worker->greeting();
      });
}

absl::StatusOr<std::unique_ptr<Worker>> WorkerPool::Acquire(
    const WorkerSpec& spec, const WorkerControl& control) {
  while (std::unique_ptr<Worker> worker = TakeIdle(spec, control.cancelled)) {
    if (!worker->HasExited()) return worker;
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Worker> worker, StartWorker(spec, control));
  if (spec.Matches(worker->greeting())) return worker;
  return Fail(
      Failure::KIND_TOOLCHAIN,
      spec.arguments.front() +
          " loaded other files than those that the daemon fingerprinted");
}

absl::StatusOr<std::unique_ptr<Worker>> WorkerPool::StartWorker(
    const WorkerSpec& spec, const WorkerControl& control) {
  for (int attempt = 1;; ++attempt) {
    auto worker = std::make_unique<Worker>(options_, sandbox_, spec);
    const absl::Status started = worker->Start(control);
    if (started.ok()) return worker;
    if (worker->hit_process_limit() && !RlimitsThatMayCause(0).empty()) {
      is_blocked_by_rlimits_ = true;
    }
    if (!IsCrash(started)) return started;
    // A Python that has no Triton exits by itself, which is no crash.
    const bool was_killed =
        FailureOf(started).value_or(Failure()).signal() != 0;
    if (was_killed) ++crashes_;
    if (attempt == kAttempts) {
      const absl::Status cause = AttributeToRlimits(started);
      if (was_killed && cause != started) is_blocked_by_rlimits_ = true;
      // KIND_TOOLCHAIN keeps the kernel out of quarantine.
      return Fail(Failure::KIND_TOOLCHAIN,
                  absl::StrCat("as it started, ", cause.message()));
    }
    spdlog::warn("starting a worker again after {}", Quoted(started.message()));
  }
}

std::unique_ptr<Worker> WorkerPool::TakeIdle(
    const WorkerSpec& spec, const std::atomic<bool>& cancelled) {
  std::unique_ptr<Worker> displaced;  // Destroyed outside the lock.
  MutexLock lock(mutex_);
  for (auto it = idle_.end(); it != idle_.begin();) {
    if ((*--it)->spec() != spec) continue;
    std::unique_ptr<Worker> worker = std::move(*it);
    idle_.erase(it);
    return worker;
  }
  const auto found = std::ranges::find_if(
      starting_, [&](const auto& each) { return each->spec == spec; });
  if (found != starting_.end()) {
    const std::shared_ptr<PendingStart> start = *found;
    starting_.erase(found);
    while (!start->has_ended && !cancelled)
      start_ended_.Wait(mutex_, kStartPollInterval);
    return std::move(start->worker);
  }
  if (!idle_.empty() && busy_ + starting_.size() + idle_.size() > size_) {
    displaced = std::move(idle_.front());
    idle_.erase(idle_.begin());
  }
  return nullptr;
}

void WorkerPool::FitIdleWorkersInBudget() {
  uint64_t room = budget_.Unused();
  std::vector<std::unique_ptr<Worker>> ended;  // Destroyed outside the lock.
  MutexLock lock(mutex_);
  for (auto it = idle_.rbegin(); it != idle_.rend(); ++it) {
    if (const uint64_t bytes = (*it)->resident_bytes(); bytes <= room) {
      room -= bytes;
    } else {
      ended.push_back(std::move(*it));
    }
  }
  std::erase(idle_, nullptr);
}

void WorkerPool::EndIdleWorkers() {
  FitIdleWorkersInBudget();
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
  return busy_ + starting_.size() + idle_.size();
}

}  // namespace cubind
