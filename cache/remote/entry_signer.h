#ifndef CUBIND_CACHE_REMOTE_ENTRY_SIGNER_H_
#define CUBIND_CACHE_REMOTE_ENTRY_SIGNER_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "cache/entry.h"

namespace cubind::remote {

// Encodes an entry for the shared tier: its file's bytes, which name its key,
// and then, if there is a signing key, their HMAC-SHA256.
class EntrySigner {
 public:
  explicit EntrySigner(std::string signing_key)
      : signing_key_(std::move(signing_key)) {}

  // A part of every name on the server. It differs between signing keys, so
  // that daemons with different keys never see each other's entries.
  std::string Namespace() const;

  absl::StatusOr<std::string> Encode(const CacheKey& key,
                                     const Entry& entry) const;

  // Fails with DataLoss for bytes that are altered, unsigned or of another key.
  absl::StatusOr<Entry> Decode(const CacheKey& key,
                               std::string_view bytes) const;

 private:
  Digest Sign(std::string_view bytes) const;

  const std::string signing_key_;
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_ENTRY_SIGNER_H_
