// Compiles in the background.

#ifndef CUBIND_CLIENT_FUTURES_H_
#define CUBIND_CLIENT_FUTURES_H_

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>

#include "client/client.h"

namespace cubind::client {

// One compile. Its first result stays. Thread-safe.
class Future {
 public:
  explicit Future(CompileRequest request);

  // Returns whether it is ready by then.
  bool WaitUntil(Patience::Clock::time_point time);
  StatusOr<Outcome> Get();
  void Cancel();

  // In a forked child, its lock and its waiters may belong to no thread.
  bool is_inherited() const;

 private:
  friend class Dispatcher;

  void Run(Client& client);
  void Settle(StatusOr<Outcome> result);

  const pid_t owner_;
  Patience patience_;
  CompileRequest request_;
  std::mutex mutex_;
  std::condition_variable settled_;
  std::optional<StatusOr<Outcome>> result_;  // Constant once it is ready.
  std::atomic<bool> is_ready_ = false;
};

// Runs futures on a bounded number of threads, which it starts as they are
// needed. Thread-safe, and usable after fork().
class Dispatcher {
 public:
  explicit Dispatcher(Client& client) : client_(client) {}
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  // Cancels those that are not ready.
  ~Dispatcher();

  std::shared_ptr<Future> Start(const CompileRequest& request);

 private:
  class Crew;

  Client& client_;
  std::atomic<Crew*> crew_ = nullptr;
};

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_FUTURES_H_
