#include "base/sha256.h"

#include <fcntl.h>
#include <openssl/evp.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/escaping.h"
#include "base/file.h"
#include "base/status_macros.h"

namespace cubind {
namespace {

// Abseil's CHECK would load a dozen more libraries at each hit of `cubind cc`.
void Check(bool succeeded) {
  if (succeeded) return;
  std::fputs("cubind: OpenSSL cannot compute SHA-256\n", stderr);
  std::abort();
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  // Fetched once, since EVP_sha256() makes OpenSSL look it up on every use.
  static const EVP_MD* const kAlgorithm =
      EVP_MD_fetch(nullptr, "SHA256", nullptr);
  Check(context_ && EVP_DigestInit_ex(context_.get(), kAlgorithm, nullptr));
}

Sha256& Sha256::Update(std::string_view bytes) {
  Check(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
  return *this;
}

Digest Sha256::Finish() {
  Digest digest;
  Check(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr));
  return digest;
}

Digest Sha256Of(std::string_view bytes) {
  return Sha256().Update(bytes).Finish();
}

absl::StatusOr<Digest> Sha256OfFd(int fd) {
  Sha256 hash;
  RETURN_IF_ERROR(
      ReadChunks(fd, [&](std::string_view chunk) { hash.Update(chunk); }));
  return hash.Finish();
}

absl::StatusOr<Digest> Sha256OfFile(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const UniqueFd fd, OpenFile(path, O_RDONLY));
  absl::StatusOr<Digest> digest = Sha256OfFd(fd.get());
  if (!digest.ok()) return AtPath(path, digest.status());
  return digest;
}

std::string_view AsBytes(const Digest& digest) {
  return {reinterpret_cast<const char*>(digest.data()), digest.size()};
}

std::optional<Digest> DigestFromBytes(std::string_view bytes) {
  Digest digest;
  if (bytes.size() != digest.size()) return std::nullopt;
  std::ranges::copy(bytes, digest.begin());
  return digest;
}

std::string ToHex(const Digest& digest) {
  return absl::BytesToHexString(AsBytes(digest));
}

std::optional<Digest> DigestFromHex(std::string_view hex) {
  std::string bytes;
  if (!absl::HexStringToBytes(hex, &bytes)) return std::nullopt;
  if (absl::BytesToHexString(bytes) != hex) return std::nullopt;
  return DigestFromBytes(bytes);
}

}  // namespace cubind
