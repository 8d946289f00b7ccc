#include "server/storage/inventory.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "nlohmann/json.hpp"
#include "server/claims/claims.h"
#include "server/storage/stored_kernel.h"

namespace cubind {
namespace {

constexpr size_t kMinKeyDigits = 8;
constexpr int kMaxSelectors = 1000;

// Matches entries by a prefix of their key, or else by a kernel's name.
class Selector {
 public:
  enum class NameMatch { kWhole, kPart };

  Selector(std::string_view word, NameMatch name_match)
      : word_(word), name_match_(name_match) {
    if (word.size() >= kMinKeyDigits && word.size() <= 2 * sizeof(CacheKey) &&
        std::ranges::all_of(word, absl::ascii_isxdigit)) {
      key_prefix_ = absl::AsciiStrToLower(word);
    }
  }

  const std::string& word() const { return word_; }
  // Empty for a name.
  const std::string& key_prefix() const { return key_prefix_; }

  bool Matches(const v1::CacheEntry& entry) const {
    if (!key_prefix_.empty()) return entry.key().starts_with(key_prefix_);
    return word_.empty() ||
           std::ranges::any_of(entry.names(), [&](const std::string& name) {
             return name_match_ == NameMatch::kWhole
                        ? name == word_
                        : absl::StrContains(name, word_);
           });
  }

 private:
  std::string word_;
  std::string key_prefix_;
  NameMatch name_match_;
};

// A module may have several kernels, each with a signature.
std::set<std::string> KernelNamesIn(const v1::Kernel& kernel) {
  auto metadata = nlohmann::json::parse(kernel.metadata_json(), nullptr,
                                        /*allow_exceptions=*/false);
  std::set<std::string> names;
  if (!metadata.is_object()) return names;
  if (metadata["name"].is_string()) {
    names.insert(metadata["name"].get<std::string>());
  }
  for (const auto& each : metadata["signatures"].items()) {
    names.insert(each.key());
  }
  return names;
}

v1::CacheEntry DescribeEntry(const CacheKey& key, const Entry& entry) {
  v1::CacheEntry described;
  described.set_key(ToHex(key));
  for (const auto& [name, part] : entry.parts) {
    described.set_bytes(described.bytes() + part.size());
  }
  if (const auto kernel = UnpackKernel(entry, {}); kernel.ok()) {
    described.set_is_kernel(true);
    for (const auto& name : KernelNamesIn(*kernel)) described.add_names(name);
    return described;
  }
  if (entry.parts.contains(kValueBuildPart))
    described.set_work_kind(v1::WORK_KIND_BUILD);
  described.set_owner(AsUtf8(entry.Part(kValueOwnerPart)));
  for (const std::string_view name : absl::StrSplit(
           entry.Part(kValueKernelNamePart), '\n', absl::SkipEmpty())) {
    described.add_names(AsUtf8(name));
  }
  return described;
}

void AddError(v1::Inventory& inventory, std::string_view source,
              const absl::Status& status) {
  if (status.ok()) return;
  const std::string text = AsUtf8(absl::StrCat(source, ": ", status.message()));
  if (std::ranges::count(inventory.troubles(), text) == 0) {
    inventory.add_troubles(text);
  }
}

// Collects the entries that match a selector, and that the caller may see.
class EntrySearch {
 public:
  EntrySearch(Cache& cache, const Identity& identity,
              std::vector<Selector> selectors,
              absl::FunctionRef<bool()> caller_left)
      : cache_(cache),
        identity_(identity),
        selectors_(std::move(selectors)),
        caller_left_(caller_left) {}

  absl::StatusOr<v1::Inventory> Run(bool includes_shared_tier) && {
    using enum Lookup::Source;
    inventory_.set_has_shared_tier(cache_.has_shared_tier());
    inventory_.set_own_values_only(identity_.role < Role::kAdminister);
    AddError(inventory_, "cannot read the cache", Search(kDisk));
    AddError(inventory_, "cannot read a seed", Search(kSeed));
    AddError(inventory_, "cannot read the cache", Search(kMemory));
    if (includes_shared_tier) {
      AddError(inventory_, "cannot search the shared tier", Search(kShared));
    }
    if (caller_left_()) return absl::CancelledError("the caller left");
    for (auto& [key, entry] : found_) {
      *inventory_.add_entries() = std::move(entry);
    }
    for (const Selector& selector : selectors_) {
      if (!matched_.contains(selector.word())) {
        inventory_.add_unmatched(selector.word());
      }
    }
    return std::move(inventory_);
  }

 private:
  absl::Status Search(Lookup::Source source) {
    std::set<std::string> prefixes;
    for (const Selector& each : selectors_) prefixes.insert(each.key_prefix());
    // Names are stored inside entries, so a search by name must read them all.
    if (prefixes.contains("")) prefixes = {""};
    const auto visit = [&](const CacheKey& key, const Entry& entry) {
      Consider(source, key, entry);
      return caller_left_() ? absl::CancelledError() : absl::OkStatus();
    };
    absl::Status status;
    for (const std::string& prefix : prefixes) {
      status.Update(cache_.ForEach(source, prefix, visit));
      // A tier that does not answer costs one timeout, not one for each key.
      if (source == Lookup::Source::kShared && absl::IsUnavailable(status))
        break;
    }
    return status;
  }

  void Consider(Lookup::Source source, const CacheKey& key,
                const Entry& entry) {
    using enum Lookup::Source;
    v1::CacheEntry described = DescribeEntry(key, entry);
    const bool is_own =
        !identity_.name.empty() && described.owner() == identity_.name;
    if (inventory_.own_values_only() && !is_own) return;
    // Include every copy of an entry that has matched, even one without the
    // name.
    bool is_wanted = found_.contains(key);
    for (const Selector& selector : selectors_) {
      if (!selector.Matches(described)) continue;
      is_wanted = true;
      matched_.insert(selector.word());
    }
    if (!is_wanted) return;
    v1::CacheEntry& found =
        found_.try_emplace(key, std::move(described)).first->second;
    if (source == kSeed) found.set_in_seed(true);
    if (source == kShared) found.set_in_shared_tier(true);
    // What is in memory may be a copy of a seed's entry.
    if (source == kDisk || (source == kMemory && !found.in_seed())) {
      found.set_in_cache(true);
    }
  }

  Cache& cache_;
  const Identity& identity_;
  const std::vector<Selector> selectors_;
  const absl::FunctionRef<bool()> caller_left_;
  v1::Inventory inventory_;
  std::map<CacheKey, v1::CacheEntry> found_;
  std::set<std::string> matched_;
};

}  // namespace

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
      .Run(request.includes_shared_tier());
}

absl::StatusOr<v1::Inventory> ForgetEntries(
    Cache& cache, const Identity& identity, const v1::ForgetRequest& request,
    absl::FunctionRef<bool()> caller_left) {
  if (request.selectors().empty() || request.selectors_size() > kMaxSelectors) {
    return absl::InvalidArgumentError(
        absl::StrCat("give between 1 and ", kMaxSelectors, " keys or names"));
  }
  std::vector<Selector> selectors;
  for (const std::string& word : request.selectors()) {
    if (word.empty()) return absl::InvalidArgumentError("a name is empty");
    selectors.emplace_back(word, Selector::NameMatch::kWhole);
  }
  ASSIGN_OR_RETURN(
      v1::Inventory inventory,
      EntrySearch(cache, identity, std::move(selectors), caller_left)
          .Run(/*includes_shared_tier=*/true));

  std::vector<CacheKey> keys;
  for (const v1::CacheEntry& entry : inventory.entries()) {
    keys.push_back(DigestFromHex(entry.key()).value_or(CacheKey()));
  }
  const std::vector<Removal> removals = cache.Remove(keys);
  for (int i = 0; i < inventory.entries_size(); ++i) {
    v1::CacheEntry& entry = *inventory.mutable_entries(i);
    const auto& [local, shared] = removals[i];
    AddError(inventory, "cannot remove from the cache", local.status());
    AddError(inventory, "cannot remove from the shared tier", shared.status());
    entry.set_removed_from_cache(entry.in_cache() && local.ok());
    entry.set_removed_from_shared_tier(shared.value_or(false));
    if (local.ok()) entry.set_in_cache(false);
    if (shared.ok()) entry.set_in_shared_tier(false);
  }
  return inventory;
}

}  // namespace cubind
