#ifndef CUBIND_CACHE_REMOTE_OBJECTS_OBJECT_STORE_H_
#define CUBIND_CACHE_REMOTE_OBJECTS_OBJECT_STORE_H_

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/stopwatch.h"
#include "cache/remote/objects/bucket.h"
#include "cache/remote/objects/call_runner.h"
#include "cache/remote/objects/lease_expiry.h"
#include "cache/remote/store.h"

namespace cubind::remote {

// The store on a Bucket: S3, or a directory. A key's lease is an object beside
// its entry. So a server that ignores a write's condition may grant a lease
// twice, but never lets a lease overwrite an entry.
class ObjectStore final : public Store {
 public:
  // `usual_round_trip` and `expires_unused_entries` are as in StoreTraits.
  ObjectStore(const Options& options, std::shared_ptr<Bucket> bucket,
              absl::Duration usual_round_trip, bool expires_unused_entries);

  absl::StatusOr<KeyState> Read(const CacheKey& key) override;
  absl::StatusOr<KeyState> ReadLease(const CacheKey& key) override;
  absl::StatusOr<KeyState> Take(const CacheKey& key,
                                std::string_view lease) override;
  absl::Status Renew(const CacheKey& key, std::string_view lease) override;
  absl::Status Release(const CacheKey& key, std::string_view lease) override;
  absl::StatusOr<EntryPtr> Write(const CacheKey& key, EntryPtr entry,
                                 Urgency urgency) override;
  absl::Status Overwrite(const CacheKey& key, const Entry& entry,
                         Urgency urgency) override;
  absl::StatusOr<bool> Discard(const CacheKey& key) override;
  absl::Status Touch(const CacheKey& key) override;
  absl::Status ForEach(std::string_view key_prefix,
                       EntryVisitor visit) override;
  absl::Status Probe(const CacheKey& key) override;
  absl::Status TryLeasing(const CacheKey& key) override;
  void Close() override { runner_.Close(); }

 private:
  using Found = std::optional<Bucket::Object>;
  using Bytes = std::shared_ptr<const std::string>;

  std::string NameOf(const CacheKey& key, std::string_view suffix) const;

  // The bucket's calls, each with a bounded wait.
  absl::StatusOr<Found> Get(const std::string& name, size_t max_bytes,
                            absl::Duration extra_timeout = {});
  absl::StatusOr<Bucket::Outcome> Put(const std::string& name, Bytes bytes,
                                      const Bucket::Condition& condition,
                                      absl::Duration extra_timeout = {});
  absl::Status Delete(const std::string& name,
                      absl::Duration extra_timeout = {});

  // Like Get, but takes "missing or forbidden" for missing.
  absl::StatusOr<Found> Find(const std::string& name, size_t max_bytes,
                             absl::Duration extra_timeout = {});
  absl::StatusOr<KeyState> ReadEntry(const CacheKey& key, Urgency urgency);
  // Gives the key's lease object if it is `lease`.
  absl::StatusOr<Found> FindOwn(const CacheKey& key, std::string_view lease);
  // The contents of a lease's object, which differ with each call.
  Bytes EncodeLease(std::string_view lease);
  absl::StatusOr<Bucket::Outcome> PutEntry(const CacheKey& key,
                                           const Bytes& bytes,
                                           const Bucket::Condition& condition,
                                           Urgency urgency);
  absl::Status VisitPage(std::span<const Bucket::Listed> objects,
                         EntryVisitor visit);
  absl::Status Visit(std::span<const CacheKey> keys, Urgency urgency,
                     EntryVisitor visit);

  const std::shared_ptr<Bucket> bucket_;  // Shared with abandoned calls.
  const std::string top_;                 // The start of every name.
  const absl::Duration lease_timeout_;
  const ErrorSink on_error_;
  const Stopwatch clock_;
  LeaseExpiry expiry_;
  std::atomic<uint64_t> lease_writes_ = 0;
  // Whether the server has ever given this node an object.
  std::atomic<bool> may_read_ = false;
  std::atomic<bool> has_warned_of_denial_ = false;
  CallRunner runner_;
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_OBJECTS_OBJECT_STORE_H_
