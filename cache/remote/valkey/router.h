#ifndef CUBIND_CACHE_REMOTE_VALKEY_ROUTER_H_
#define CUBIND_CACHE_REMOTE_VALKEY_ROUTER_H_

#include <atomic>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "base/mutex.h"
#include "cache/remote/valkey/connection_pool.h"

namespace cubind::remote {

// A Cluster's slot for a key that has no braces.
int SlotOf(std::string_view key);

// Takes commands to the server that has their key. It learns that the servers
// are a Cluster from the first redirect. Thread-safe.
class Router {
 public:
  explicit Router(const Options& options)
      : connections_(options),
        seeds_(options.endpoint.addresses),
        nodes_(seeds_) {}

  // As ConnectionPool::Call. After a redirect all the commands are sent again.
  absl::StatusOr<Replies> Call(std::string_view key,
                               std::span<const Command> commands,
                               absl::Duration timeout);

  // The servers that hold keys: each master of a Cluster, or the one server.
  absl::StatusOr<std::vector<Address>> Masters(absl::Duration timeout);

  // For commands that have no key, and for closing.
  ConnectionPool& connections() { return connections_; }

 private:
  Address OwnerOf(int slot) const;
  // The node to ask while no owner is known. A failure moves on to the next.
  Address BootstrapNode() const;
  void NoteFailure();
  void LearnOwners(const Address& bootstrap, absl::Duration timeout);
  absl::Status AskForOwners(const Address& bootstrap, absl::Duration timeout);

  ConnectionPool connections_;
  const std::vector<Address> seeds_;
  std::atomic<bool> owners_are_stale_ = false;
  std::atomic<bool> is_learning_ = false;

  mutable Mutex mutex_;
  std::vector<Address> nodes_ ABSL_GUARDED_BY(mutex_);
  size_t bootstrap_index_ ABSL_GUARDED_BY(mutex_) = 0;
  // By the last slot of each range.
  std::map<int, Address> owners_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_VALKEY_ROUTER_H_
