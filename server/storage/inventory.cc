#include "server/storage/inventory.h"

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "base/text.h"
#include "server/storage/entry_search.h"
#include "server/storage/stored_kernel.h"

namespace cubind {

absl::StatusOr<v1::Kernel> InspectKernel(Cache& cache, std::string_view key) {
  const std::optional<Digest> digest = DigestFromHex(key);
  if (!digest) return absl::InvalidArgumentError(Quoted(key) + " is not a key");
  // A client's value does not unpack as a kernel, so it is never revealed.
  if (const EntryPtr entry = cache.Find(*digest).entry) {
    if (auto kernel = UnpackKernel(*entry, {}); kernel.ok()) return kernel;
  }
  return absl::NotFoundError("the cache has no kernel with that key");
}

absl::StatusOr<v1::Inventory> ListEntries(
    Cache& cache, const Identity& identity, const v1::ListRequest& request,
    absl::FunctionRef<bool()> caller_left) {
  const Selector selector(request.selector(), Selector::NameMatch::kPart);
  return EntrySearch(cache, identity, {selector}, caller_left)
      .Run(/*includes_this_machine=*/true, request.includes_shared_tier());
}

absl::StatusOr<v1::Inventory> ForgetEntries(
    Cache& cache, const Identity& identity, const v1::ForgetRequest& request,
    absl::FunctionRef<bool()> caller_left) {
  ASSIGN_OR_RETURN(std::vector<Selector> selectors,
                   ParseSelectors(request.selectors()));
  ASSIGN_OR_RETURN(
      v1::Inventory inventory,
      EntrySearch(cache, identity, std::move(selectors), caller_left)
          .Run(/*includes_this_machine=*/true, /*includes_shared_tier=*/true));

  std::vector<CacheKey> keys;
  for (const v1::CacheEntry& entry : inventory.entries()) {
    keys.push_back(DigestFromHex(entry.key()).value_or(CacheKey()));
  }
  const std::vector<Removal> removals = cache.Remove(keys);
  for (int i = 0; i < inventory.entries_size(); ++i) {
    v1::CacheEntry& entry = *inventory.mutable_entries(i);
    const auto& [local, shared] = removals[i];
    AddTrouble(inventory, "cannot remove from the cache", local.status());
    AddTrouble(inventory, "cannot remove from the shared tier",
               shared.status());
    entry.set_removed_from_cache(entry.in_cache() && local.ok());
    entry.set_removed_from_shared_tier(shared.value_or(false));
    if (local.ok()) entry.set_in_cache(false);
    if (shared.ok()) entry.set_in_shared_tier(false);
  }
  return inventory;
}

}  // namespace cubind
