#include "server/rpc/kernel_search.h"

#include <cstddef>
#include <utility>

#include "absl/time/time.h"
#include "base/sha256.h"
#include "base/stopwatch.h"
#include "server/storage/stored_kernel.h"

namespace cubind {

std::vector<JournalDatabase::KeyRecord> FindKernelsByName(
    Cache& cache, Role role, const std::set<std::string>& names) {
  constexpr absl::Duration kTimeLimit = absl::Seconds(2);
  constexpr size_t kMaxBytes = 64 << 20;
  std::vector<JournalDatabase::KeyRecord> found;
  size_t bytes = 0;
  const Stopwatch time;
  const auto visit = [&](const CacheKey& key, const Entry& entry) {
    if (std::string name = NameOfStoredKernel(entry); names.contains(name)) {
      JournalDatabase::KeyRecord& record = found.emplace_back();
      record.event.set_key(ToHex(key));
      record.event.set_name(std::move(name));
      record.key_inputs = KeyInputsOfStoredKernel(entry);
      bytes += record.key_inputs.ByteSizeLong();
    }
    const bool has_room = time.Elapsed() < kTimeLimit && bytes < kMaxBytes;
    return has_room ? absl::OkStatus() : absl::CancelledError();
  };
  cache.ForEach(Lookup::Source::kSeed, "", visit).IgnoreError();
  if (role == Role::kAdminister)
    cache.ForEach(Lookup::Source::kDisk, "", visit).IgnoreError();
  return found;
}

}  // namespace cubind
