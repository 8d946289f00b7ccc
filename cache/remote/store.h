#ifndef CUBIND_CACHE_REMOTE_STORE_H_
#define CUBIND_CACHE_REMOTE_STORE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cache/entry.h"
#include "cache/remote/entry_signer.h"
#include "cache/remote/options.h"

namespace cubind::remote {

// The start of a lease's value. No entry starts with it.
inline constexpr std::string_view kLeaseMark = "lease ";

// Stands for another's lease, where reading its value would cost a call.
inline constexpr std::string_view kUnreadLease = "unread";

// What a call found under a key: an entry, a lease, or neither.
struct KeyState {
  EntryPtr entry;
  std::string lease;
  // Whether the call spent its time waiting behind another machine's write.
  bool was_contended = false;
};

// Whether a job waits for a call. If none does, a store may give it more time.
enum class Urgency { kJobWaits, kBackground };

// How the kinds of store differ, as far as the code above them must know.
struct StoreTraits {
  // What a call may take while the store is healthy.
  absl::Duration usual_round_trip;
  // How much time beyond that requests may lose before they bypass the store.
  absl::Duration budget;
  size_t max_entry_bytes = 0;
  // No more uploads are queued while this many bytes wait.
  uint64_t max_queued_bytes = 0;
  // How many background writes run at once, and how long they get at the exit.
  int writers = 1;
  absl::Duration flush_time;
  // If set, a key's lease and its entry are separate. A call finds only one of
  // them, and a lease must be released even after its entry is written.
  bool keeps_leases_apart = false;
  // Whether Touch does anything.
  bool expires_unused_entries = false;
};

// Keeps signed entries and leases on a server or in a shared directory. Each
// call ends in bounded time, and calls run in parallel.
//
// The error Unavailable means that no answer came, DataLoss that an entry was
// refused, and Aborted that the server refused temporarily. Other errors are
// permanent. Thread-safe.
class Store {
 public:
  virtual ~Store() = default;

  // A random value that identifies one holder's lease.
  static std::string NewLease();

  const StoreTraits& traits() const { return traits_; }

  virtual absl::StatusOr<KeyState> Read(const CacheKey& key) = 0;

  // Gives the key's lease, unless that has expired.
  virtual absl::StatusOr<KeyState> ReadLease(const CacheKey& key) = 0;

  // Puts `lease` there if the key is vacant. Gives what it then holds.
  virtual absl::StatusOr<KeyState> Take(const CacheKey& key,
                                        std::string_view lease) = 0;

  // These do nothing unless the key holds that lease.
  virtual absl::Status Renew(const CacheKey& key, std::string_view lease) = 0;
  virtual absl::Status Release(const CacheKey& key, std::string_view lease) = 0;

  // As Tier::Put, whoever holds the lease.
  virtual absl::StatusOr<EntryPtr> Write(const CacheKey& key, EntryPtr entry,
                                         Urgency urgency) = 0;

  // Takes the place of an entry too. If there is no room for the new entry, it
  // still deletes the old one.
  virtual absl::Status Overwrite(const CacheKey& key, const Entry& entry,
                                 Urgency urgency) = 0;

  // Deletes anything but a lease. Returns whether there was something.
  virtual absl::StatusOr<bool> Discard(const CacheKey& key) = 0;

  // Starts the lifetime of the key's entry anew, if there is one.
  virtual absl::Status Touch(const CacheKey& key) = 0;

  // As Tier::ForEach. It reads each entry that it visits from the store.
  virtual absl::Status ForEach(std::string_view key_prefix,
                               EntryVisitor visit) = 0;

  // Makes a cheap call to the key's server. PermissionDenied means that the
  // answer does not show whether this node may read entries.
  virtual absl::Status Probe(const CacheKey& key) = 0;

  // Takes and releases the lease of an unused key, to see whether that works.
  virtual absl::Status TryLeasing(const CacheKey& key) = 0;

  // Such as "noeviction"; empty if the key's server does not say.
  virtual std::string EvictionPolicy(const CacheKey& key) { return ""; }

  // Makes the calls in progress fail, and all later ones.
  virtual void Close() = 0;

  // These count only the bytes of entries.
  uint64_t bytes_sent() const { return bytes_sent_; }
  uint64_t bytes_received() const { return bytes_received_; }

 protected:
  Store(const Options& options, const StoreTraits& traits)
      : traits_(traits), signer_(options.signing_key) {}

  std::string Namespace() const { return signer_.Namespace(); }

  // Fails with ResourceExhausted past `max_entry_bytes`.
  absl::StatusOr<std::string> Encode(const CacheKey& key,
                                     const Entry& entry) const;
  // Counts the bytes as received. The error names them as `name`.
  absl::StatusOr<KeyState> Decode(const CacheKey& key, std::string_view name,
                                  std::string_view bytes);
  void NoteSent(size_t bytes) { bytes_sent_ += bytes; }

 private:
  const StoreTraits traits_;
  const EntrySigner signer_;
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
