#ifndef CUBIND_CACHE_REMOTE_VALKEY_VALKEY_STORE_H_
#define CUBIND_CACHE_REMOTE_VALKEY_VALKEY_STORE_H_

#include <initializer_list>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "cache/remote/store.h"
#include "cache/remote/valkey/router.h"

namespace cubind::remote {

// The limit keeps one entry from occupying a shared connection for long.
inline constexpr size_t kMaxValkeyEntryBytes = 16 << 20;

// The store on Valkey or Redis. One key holds first the lease and then the
// entry, so one GET tells a waiter all, and no command spans shards.
class ValkeyStore final : public Store {
 public:
  explicit ValkeyStore(const Options& options);

  absl::StatusOr<KeyState> Read(const CacheKey& key) override;
  absl::StatusOr<KeyState> ReadLease(const CacheKey& key) override {
    return Read(key);
  }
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
  std::string EvictionPolicy(const CacheKey& key) override;
  void Close() override { router_.connections().Close(); }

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

  const std::string prefix_;
  const absl::Duration timeout_;
  const std::string lease_milliseconds_;
  const std::string entry_milliseconds_;
  Router router_;
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_VALKEY_VALKEY_STORE_H_
