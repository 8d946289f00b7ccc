#ifndef CUBIND_CACHE_REMOTE_VALKEY_CONNECTION_POOL_H_
#define CUBIND_CACHE_REMOTE_VALKEY_CONNECTION_POOL_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cache/remote/options.h"

namespace cubind::remote {

using Command = std::vector<std::string_view>;

struct Reply {
  enum class Kind { kValue, kNull, kError };

  Kind kind = Kind::kValue;
  std::string text;  // A number is also given as text.
  std::vector<Reply> elements;
};
using Replies = std::vector<Reply>;

// Blocking calls over Boost.Redis, which no other file includes. Each server
// has one connection, which is made on demand and carries all threads' calls at
// once. With Sentinels, every address leads to their master. Thread-safe.
class ConnectionPool {
 public:
  explicit ConnectionPool(const Options& options);
  ~ConnectionPool();

  // Sends the commands together, and gives a reply for each. The error is
  // Unavailable, and means that the server did not answer.
  absl::StatusOr<Replies> Call(const Address& address,
                               std::span<const Command> commands,
                               absl::Duration timeout);

  // Drops the connection, so that the next call makes a new one.
  void Disconnect(const Address& address);

  // Makes the calls in progress fail, and all later ones.
  void Close();

 private:
  class Loop;

  const std::shared_ptr<Loop> loop_;
  std::thread thread_;
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_VALKEY_CONNECTION_POOL_H_
