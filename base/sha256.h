#ifndef CUBIND_BASE_SHA256_H_
#define CUBIND_BASE_SHA256_H_

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

struct evp_md_ctx_st;

namespace cubind {

// A SHA-256 digest. Comparable, and hashable by Abseil.
using Digest = std::array<uint8_t, 32>;

// Hashes bytes that arrive in pieces.
class Sha256 {
 public:
  Sha256();

  Sha256& Update(std::string_view bytes);

  // The digest of all the pieces. The object may not be used afterwards.
  Digest Finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

Digest Sha256Of(std::string_view bytes);

// These hash in constant memory; the first from the descriptor's position on.
absl::StatusOr<Digest> Sha256OfFd(int fd);
absl::StatusOr<Digest> Sha256OfFile(const std::filesystem::path& path);

// The 32 raw bytes, as a view into `digest`.
std::string_view AsBytes(const Digest& digest);

// The inverse of AsBytes; nothing for any other length.
std::optional<Digest> DigestFromBytes(std::string_view bytes);

// 64 lower-case hexadecimal digits.
std::string ToHex(const Digest& digest);

// The inverse of ToHex; nothing for text that ToHex cannot have written.
std::optional<Digest> DigestFromHex(std::string_view hex);

}  // namespace cubind

#endif  // CUBIND_BASE_SHA256_H_
