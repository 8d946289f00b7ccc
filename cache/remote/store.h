#ifndef CUBIND_CACHE_REMOTE_STORE_H_
#define CUBIND_CACHE_REMOTE_STORE_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "cache/entry.h"
#include "cache/remote/entry_signer.h"
#include "cache/remote/router.h"

namespace cubind::remote {

// What a key holds: an entry, a lease, or neither.
struct KeyState {
  EntryPtr entry;
  std::string lease;
};

// The commands that keep entries and leases. One key holds first the lease and
// then the entry, so one GET tells a waiter all, and no command spans shards.
//
// The error Unavailable means that no answer came, DataLoss that an entry was
// refused, Aborted that the server refused temporarily, and
// FailedPrecondition that it refused permanently. Thread-safe.
class Store {
 public:
  explicit Store(const Options& options);

  // A random value that identifies one holder's lease.
  static std::string NewLease();

  absl::StatusOr<KeyState> Read(const CacheKey& key);

  // Puts `lease` there if the key holds nothing. Gives what it then holds.
  absl::StatusOr<KeyState> Take(const CacheKey& key, std::string_view lease);

  // These do nothing unless the key holds that lease.
  absl::Status Renew(const CacheKey& key, std::string_view lease);
  absl::Status Release(const CacheKey& key, std::string_view lease);

  // As Tier::Put. It takes the place of any lease.
  absl::StatusOr<EntryPtr> Write(const CacheKey& key, EntryPtr entry);

  // Takes the place of an entry too. If there is no room for the new entry, it
  // still deletes the old one.
  absl::Status Overwrite(const CacheKey& key, const Entry& entry);

  // Deletes anything but a lease. Returns whether there was something.
  absl::StatusOr<bool> Discard(const CacheKey& key);

  // As Tier::ForEach. It reads each entry that it visits from its server.
  absl::Status ForEach(std::string_view key_prefix, EntryVisitor visit);

  // Sends a cheap command to the key's server.
  absl::Status Probe(const CacheKey& key);

  // That server's INFO on memory.
  absl::StatusOr<std::string> MemoryInfo(const CacheKey& key);

  void Close() { router_.connections().Close(); }

  // These count only the bytes of entries.
  uint64_t bytes_sent() const { return bytes_sent_; }
  uint64_t bytes_received() const { return bytes_received_; }

 private:
  std::string NameOf(const CacheKey& key) const { return prefix_ + ToHex(key); }

  // Gives the last reply. It allows time for `reply_bytes` to arrive.
  absl::StatusOr<Reply> Run(std::string_view name,
                            std::initializer_list<Command> commands,
                            size_t reply_bytes = 0);
  absl::Status Scan(const Address& server, std::string_view pattern,
                    EntryVisitor visit);
  absl::Status Visit(const CacheKey& key, EntryVisitor visit);
  absl::StatusOr<KeyState> Interpret(const CacheKey& key, Reply reply);

  const EntrySigner signer_;
  const std::string prefix_;
  const absl::Duration timeout_;
  const std::string lease_milliseconds_;
  const std::string entry_milliseconds_;
  Router router_;
  std::atomic<uint64_t> bytes_sent_ = 0;
  std::atomic<uint64_t> bytes_received_ = 0;
};

// Whether a call with this error may succeed if it is made again later.
inline bool IsTransient(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsAborted(status);
}

// The time allowed for a transfer on top of a round trip, at 10 MB a second.
inline absl::Duration TransferTime(uint64_t bytes) {
  return absl::Nanoseconds(100) * static_cast<int64_t>(bytes);
}

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_STORE_H_
