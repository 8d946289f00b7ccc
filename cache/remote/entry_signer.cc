#include "cache/remote/entry_signer.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include "absl/log/check.h"
#include "base/status_macros.h"
#include "cache/format/entry_format.h"

namespace cubind::remote {

std::string EntrySigner::Namespace() const {
  return signing_key_.empty() ? "unsigned" : ToHex(Sign("realm")).substr(0, 8);
}

absl::StatusOr<std::string> EntrySigner::Encode(const CacheKey& key,
                                                const Entry& entry) const {
  ASSIGN_OR_RETURN(std::string bytes, EncodeEntry(key, entry));
  if (!signing_key_.empty()) bytes += AsBytes(Sign(bytes));
  return bytes;
}

absl::StatusOr<Entry> EntrySigner::Decode(const CacheKey& key,
                                          std::string_view bytes) const {
  if (signing_key_.empty()) return DecodeEntry(key, bytes);
  if (bytes.size() > sizeof(Digest)) {
    const std::string_view body =
        bytes.substr(0, bytes.size() - sizeof(Digest));
    if (CRYPTO_memcmp(Sign(body).data(), body.data() + body.size(),
                      sizeof(Digest)) == 0) {
      return DecodeEntry(key, body);
    }
  }
  return absl::DataLossError("the entry is unsigned, or was altered");
}

Digest EntrySigner::Sign(std::string_view bytes) const {
  Digest signature;
  CHECK(HMAC(EVP_sha256(), signing_key_.data(),
             static_cast<int>(signing_key_.size()),
             reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
             signature.data(), nullptr));
  return signature;
}

}  // namespace cubind::remote
