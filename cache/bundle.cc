#include "cache/bundle.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "cache/entry_format.h"

namespace cubind {
namespace {

constexpr std::string_view kMagic = "CUBINDBU";
constexpr uint64_t kVersion = 1;

static_assert(std::endian::native == std::endian::little);

std::string EncodeU64(uint64_t value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// Grows as the bytes come, since a damaged size may be anything.
absl::StatusOr<std::string> ReadExactly(int fd, size_t size) {
  constexpr size_t kStep = 1 << 20;
  std::string bytes;
  while (bytes.size() < size) {
    const size_t have = bytes.size();
    bytes.resize(std::min(size, have + kStep));
    const ssize_t got =
        TEMP_FAILURE_RETRY(read(fd, &bytes[have], bytes.size() - have));
    if (got < 0) return absl::ErrnoToStatus(errno, "cannot read it");
    if (got == 0) return absl::DataLossError("the bundle is cut short");
    bytes.resize(have + got);
  }
  return bytes;
}

absl::StatusOr<uint64_t> ReadU64(int fd) {
  uint64_t value = 0;
  ASSIGN_OR_RETURN(const std::string bytes, ReadExactly(fd, sizeof(value)));
  std::memcpy(&value, bytes.data(), sizeof(value));
  return value;
}

absl::Status ReadHeader(int fd) {
  const absl::StatusOr<std::string> magic = ReadExactly(fd, kMagic.size());
  if (!absl::IsDataLoss(magic.status())) RETURN_IF_ERROR(magic.status());
  if (!magic.ok() || *magic != kMagic) {
    return absl::InvalidArgumentError(
        "it is not a bundle from `cubind cache export`");
  }
  ASSIGN_OR_RETURN(const uint64_t version, ReadU64(fd));
  if (version == kVersion) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "it has format ", version, ", which needs a later release of cubind"));
}

}  // namespace

absl::StatusOr<BundleWriter> BundleWriter::Start(int fd) {
  RETURN_IF_ERROR(WriteAll(fd, absl::StrCat(kMagic, EncodeU64(kVersion))));
  return BundleWriter(fd);
}

absl::Status BundleWriter::Add(const CacheKey& key, std::string_view encoded) {
  ++count_;
  return WriteAll(
      fd_, absl::StrCat(EncodeU64(encoded.size()), AsBytes(key), encoded));
}

absl::Status BundleWriter::Finish() {
  return WriteAll(fd_, EncodeU64(0) + EncodeU64(count_));
}

absl::Status ReadBundle(
    int fd,
    absl::FunctionRef<absl::Status(const CacheKey&, absl::StatusOr<Entry>)>
        visit) {
  RETURN_IF_ERROR(ReadHeader(fd));
  const absl::Status damaged =
      absl::DataLossError("the bundle's framing is damaged");
  uint64_t count = 0;
  while (true) {
    ASSIGN_OR_RETURN(const uint64_t size, ReadU64(fd));
    if (size == 0) break;
    if (size > kMaxEncodedBytes) return damaged;
    ASSIGN_OR_RETURN(const std::string name, ReadExactly(fd, sizeof(CacheKey)));
    ASSIGN_OR_RETURN(const std::string encoded, ReadExactly(fd, size));
    const CacheKey key = DigestFromBytes(name).value();
    RETURN_IF_ERROR(visit(key, DecodeEntry(key, encoded)));
    ++count;
  }
  ASSIGN_OR_RETURN(const uint64_t stated, ReadU64(fd));
  if (stated != count) return damaged;
  if (!ReadExactly(fd, 1).ok()) return absl::OkStatus();
  return absl::DataLossError(
      "more follows the bundle's end; give each bundle by itself");
}

}  // namespace cubind
