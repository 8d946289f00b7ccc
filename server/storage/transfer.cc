#include "server/storage/transfer.h"

#include <chrono>
#include <cstdint>
#include <deque>
#include <future>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "proto/entry_parts.h"
#include "proto/target_filter.h"
#include "server/storage/entry_search.h"
#include "server/storage/stored_kernel.h"

namespace cubind {
namespace {

constexpr size_t kParallelUploads = 16;
// Uploads share a link with each other and with jobs' calls, which would time
// out behind more than this. A larger entry goes alone.
constexpr uint64_t kParallelUploadBytes = 4'000'000;
constexpr std::chrono::milliseconds kUploadPollInterval{100};

enum class Direction { kPush, kPull };

// The rule is that of a job's own requests. Whoever can write to an unsigned
// tier could otherwise plant a value, which is code that a job will run.
bool MayCrossMachines(const Claims& claims, const Entry& entry,
                      const v1::CacheEntry& described) {
  if (described.is_kernel()) return !entry.parts.contains(kValuePart);
  return claims.SharesValuesAcrossMachines({.name = described.owner()});
}

// Lists the entries that the request chooses. A pull copies them as they are
// read, so that each crosses the network once.
absl::StatusOr<v1::Inventory> SearchSource(
    Direction direction, Storage& storage, const Identity& identity,
    const v1::CopyRequest& request, absl::FunctionRef<bool()> caller_left) {
  Cache& cache = storage.cache();
  ASSIGN_OR_RETURN(const TargetFilter target,
                   TargetFilter::Parse(request.arch()));
  std::vector<Selector> selectors = {{"", Selector::NameMatch::kPart}};
  if (!request.selectors().empty()) {
    ASSIGN_OR_RETURN(selectors, ParseSelectors(request.selectors()));
  }
  if (!cache.has_shared_tier()) return v1::Inventory();

  const bool is_pull = direction == Direction::kPull;
  absl::Status written;
  const auto choose = [&](const CacheKey& key, const Entry& entry,
                          v1::CacheEntry& described) {
    const absl::StatusOr<v1::Kernel> kernel = UnpackKernel(entry, {});
    if (kernel.ok() && !target.Matches(*kernel)) return false;
    if (!MayCrossMachines(storage.claims(), entry, described)) {
      described.set_is_bound_to_machine(true);
    } else if (is_pull) {
      const absl::StatusOr<bool> copied = cache.KeepCopy(key, entry);
      written.Update(copied.status());
      described.set_in_cache(copied.ok());
      described.set_copied(copied.value_or(false));
    }
    return true;
  };
  ASSIGN_OR_RETURN(
      v1::Inventory inventory,
      EntrySearch(cache, identity, std::move(selectors), caller_left, choose)
          .Run(/*includes_this_machine=*/!is_pull,
               /*includes_shared_tier=*/is_pull));
  AddTrouble(inventory, "cannot write to the cache", written);
  return inventory;
}

}  // namespace

absl::StatusOr<v1::Inventory> PushEntries(
    Storage& storage, const Identity& identity, const v1::CopyRequest& request,
    absl::FunctionRef<bool()> caller_left) {
  ASSIGN_OR_RETURN(
      v1::Inventory inventory,
      SearchSource(Direction::kPush, storage, identity, request, caller_left));

  std::deque<std::pair<v1::CacheEntry*, std::future<absl::StatusOr<bool>>>>
      uploads;
  uint64_t uploading_bytes = 0;
  bool is_down = false;
  const auto finish_oldest = [&] {
    auto& [entry, upload] = uploads.front();
    // Polling shows the watchdog that this thread is not stuck.
    while (upload.wait_for(kUploadPollInterval) != std::future_status::ready) {
    }
    const absl::StatusOr<bool> copied = upload.get();
    AddTrouble(inventory, "cannot write to the shared tier", copied.status());
    is_down |= absl::IsUnavailable(copied.status());
    entry->set_in_shared_tier(copied.ok());
    entry->set_copied(copied.value_or(false));
    uploading_bytes -= entry->bytes();
    uploads.pop_front();
  };
  for (v1::CacheEntry& entry : *inventory.mutable_entries()) {
    if (entry.is_bound_to_machine()) continue;
    while (!uploads.empty() &&
           uploading_bytes + entry.bytes() > kParallelUploadBytes) {
      finish_oldest();
    }
    // A tier that does not answer costs one timeout, not one for each entry.
    if (is_down || caller_left()) break;
    uploading_bytes += entry.bytes();
    const CacheKey key = DigestFromHex(entry.key()).value_or(CacheKey());
    uploads.emplace_back(&entry, std::async(std::launch::async, &Cache::Upload,
                                            &storage.cache(), key));
    if (uploads.size() == kParallelUploads) finish_oldest();
  }
  while (!uploads.empty()) finish_oldest();
  if (caller_left()) return absl::CancelledError("the caller left");
  return inventory;
}

absl::StatusOr<v1::Inventory> PullEntries(
    Storage& storage, const Identity& identity, const v1::CopyRequest& request,
    absl::FunctionRef<bool()> caller_left) {
  return SearchSource(Direction::kPull, storage, identity, request,
                      caller_left);
}

}  // namespace cubind
