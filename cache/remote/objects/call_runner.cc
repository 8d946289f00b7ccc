#include "cache/remote/objects/call_runner.h"

#include <algorithm>
#include <deque>
#include <set>
#include <system_error>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "base/mutex.h"
#include "cache/remote/store.h"

namespace cubind::remote {
namespace {

constexpr absl::Duration kThreadIdleTime = absl::Seconds(30);
// Transfers that run together share a link, so each may be this much slower
// than TransferTime allows.
constexpr int kSlowestTransferFactor = 10;

}  // namespace

struct CallRunner::Job {
  std::function<void(Progress&)> call;
  Progress progress;
  CondVar ended;
  bool is_done = false;  // Guarded by the pool's mutex.
};

class CallRunner::Pool : public std::enable_shared_from_this<Pool> {
 public:
  void Start(const std::shared_ptr<Job>& job) {
    MutexLock lock(mutex_);
    Enqueue(job);
    awaited_.insert(job.get());
  }

  // Returns whether the job is done, or the pool closed.
  bool Wait(Job& job, absl::Duration timeout) {
    MutexLock lock(mutex_);
    return job.ended.Wait(mutex_, timeout,
                          [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
                            return job.is_done || is_closed_;
                          });
  }

  // Abandons the job unless it is done.
  absl::Status Finish(const std::shared_ptr<Job>& job) {
    MutexLock lock(mutex_);
    awaited_.erase(job.get());
    if (job->is_done) return absl::OkStatus();
    job->progress.Abandon();
    std::erase(queue_, job);
    return absl::UnavailableError(is_closed_ ? "the daemon is stopping"
                                             : job->progress.timeout_message());
  }

  void Post(const std::shared_ptr<Job>& job) {
    MutexLock lock(mutex_);
    if (idle_ > queue_.size() || threads_ < kMaxThreads) Enqueue(job);
  }

  void Close() {
    MutexLock lock(mutex_);
    is_closed_ = true;
    queue_.clear();
    queued_.NotifyAll();
    for (Job* job : awaited_) job->ended.NotifyAll();
  }

 private:
  void Enqueue(const std::shared_ptr<Job>& job)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (is_closed_) return;
    queue_.push_back(job);
    queued_.NotifyOne();
    if (idle_ >= queue_.size() || threads_ >= kMaxThreads) return;
    try {
      std::thread([pool = shared_from_this()] { pool->Work(); }).detach();
    } catch (const std::system_error&) {
      return;  // The job waits for one of the threads that there are.
    }
    ++threads_;
    ++idle_;
  }

  void Work() {
    while (const std::shared_ptr<Job> job = Next()) {
      std::exchange(job->call, nullptr)(job->progress);
      MutexLock lock(mutex_);
      ++idle_;
      job->is_done = true;
      job->ended.NotifyAll();
    }
  }

  // Null when the thread should end.
  std::shared_ptr<Job> Next() {
    MutexLock lock(mutex_);
    queued_.Wait(mutex_, kThreadIdleTime,
                 [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
                   return is_closed_ || !queue_.empty();
                 });
    --idle_;
    if (queue_.empty()) {
      --threads_;
      return nullptr;
    }
    std::shared_ptr<Job> job = std::move(queue_.front());
    queue_.pop_front();
    return job;
  }

  Mutex mutex_;
  CondVar queued_;
  std::deque<std::shared_ptr<Job>> queue_ ABSL_GUARDED_BY(mutex_);
  std::set<Job*> awaited_ ABSL_GUARDED_BY(mutex_);
  int threads_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t idle_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
};

CallRunner::CallRunner(absl::Duration timeout)
    : timeout_(timeout), pool_(std::make_shared<Pool>()) {}

absl::Status CallRunner::Await(const Limits& limits,
                               std::function<void(Progress&)> call) {
  const auto job = std::make_shared<Job>();
  job->call = std::move(call);
  const Progress& progress = job->progress;
  const auto time_left = [&] {
    const absl::Duration transfer =
        TransferTime(std::max(limits.bytes, progress.bytes()));
    return timeout_ + limits.extra_timeout - progress.Elapsed() +
           std::min(progress.last_change() + transfer,
                    kSlowestTransferFactor * transfer);
  };
  pool_->Start(job);
  while (!pool_->Wait(*job, std::min(time_left(), kCheckInterval)) &&
         time_left() > absl::ZeroDuration() &&
         !(limits.is_needless && limits.is_needless())) {
  }
  return pool_->Finish(job);
}

void CallRunner::Post(std::function<void(Progress&)> call) {
  const auto job = std::make_shared<Job>();
  job->call = std::move(call);
  pool_->Post(job);
}

void CallRunner::Close() { pool_->Close(); }

}  // namespace cubind::remote
