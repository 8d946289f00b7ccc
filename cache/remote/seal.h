#ifndef CUBIND_CACHE_REMOTE_SEAL_H_
#define CUBIND_CACHE_REMOTE_SEAL_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "cache/entry.h"

namespace cubind::remote {

// So that one entry cannot hold up a connection for long.
inline constexpr size_t kMaxSealedBytes = 16 << 20;

// An entry as it is in the shared tier: its file's bytes, which name its key,
// and then, if there is a signing key, their HMAC-SHA256.
class Seal {
 public:
  explicit Seal(std::string signing_key)
      : signing_key_(std::move(signing_key)) {}

  // Differs between signing keys, so that their holders keep apart.
  std::string Realm() const;

  // ResourceExhausted past kMaxSealedBytes.
  absl::StatusOr<std::string> Close(const CacheKey& key,
                                    const Entry& entry) const;

  // DataLoss for bytes that are altered, unsigned or of another key.
  absl::StatusOr<Entry> Open(const CacheKey& key, std::string_view bytes) const;

 private:
  Digest Sign(std::string_view bytes) const;

  const std::string signing_key_;
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_SEAL_H_
