#include "client/cc/digest_cache.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <functional>
#include <string_view>
#include <tuple>
#include <utility>

#include "base/file.h"
#include "client/library/support/paths.h"

namespace cubind::cc {

struct DigestCache::Slot {
  FileStamp stamp;
  Digest digest;
  uint64_t checksum;
};

namespace {

// This is room for 65,536 files in 5 MiB. A unit of PyTorch's reads 3,000.
constexpr size_t kBuckets = 8192;
constexpr size_t kSlotsInBucket = 8;

uint64_t HashOfBytes(const void* bytes, size_t size) {
  return std::hash<std::string_view>()({static_cast<const char*>(bytes), size});
}

// The index of the first slot of the stamp's bucket.
size_t BucketOf(const FileStamp& stamp) {
  return HashOfBytes(&stamp, sizeof stamp) % kBuckets * kSlotsInBucket;
}

}  // namespace

DigestCache::DigestCache(const std::string& folder) {
  // A write past the process's limit would kill it.
  rlimit limit = {};
  getrlimit(RLIMIT_FSIZE, &limit);
  if (limit.rlim_cur < kBuckets * kSlotsInBucket * sizeof(Slot)) return;
  const auto boot = ReadFile("/proc/sys/kernel/random/boot_id");
  if (!boot.ok() || !client::EnsurePrivateDirectory(folder).ok()) return;
  boot_ = std::hash<std::string>()(*boot);
  auto file = OpenFile(folder + "/file-digests-1", O_RDWR | O_CREAT);
  if (file.ok()) file_ = *std::move(file);
}

uint64_t DigestCache::ChecksumOf(const Slot& slot) const {
  return HashOfBytes(&slot, offsetof(Slot, checksum)) ^ boot_;
}

std::optional<Digest> DigestCache::Find(const FileStamp& stamp) const {
  std::array<Slot, kSlotsInBucket> bucket = {};
  std::ignore = pread(file_.get(), &bucket, sizeof bucket,
                      static_cast<off_t>(BucketOf(stamp) * sizeof(Slot)));
  for (const Slot& slot : bucket) {
    if (slot.stamp == stamp && slot.checksum == ChecksumOf(slot))
      return slot.digest;
  }
  return std::nullopt;
}

void DigestCache::Add(const FileStamp& stamp, const Digest& digest) const {
  Slot slot = {stamp, digest, 0};
  slot.checksum = ChecksumOf(slot);
  // Each process picks another slot, so two files that displace each other do
  // not go on doing so.
  const size_t index =
      BucketOf(stamp) + (slot.checksum + getpid()) % kSlotsInBucket;
  std::ignore = pwrite(file_.get(), &slot, sizeof slot,
                       static_cast<off_t>(index * sizeof slot));
}

}  // namespace cubind::cc
