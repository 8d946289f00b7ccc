#include "server/storage/entry_search.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/key_prefix.h"
#include "base/text.h"
#include "nlohmann/json.hpp"
#include "server/claims/claims.h"
#include "server/storage/stored_kernel.h"

namespace cubind {
namespace {

constexpr int kMaxSelectors = 1000;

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

}  // namespace

Selector::Selector(std::string_view word, NameMatch name_match)
    : word_(word), name_match_(name_match) {
  if (IsKeyPrefix(word)) key_prefix_ = absl::AsciiStrToLower(word);
}

bool Selector::Matches(const v1::CacheEntry& entry) const {
  if (!key_prefix_.empty()) return entry.key().starts_with(key_prefix_);
  return word_.empty() ||
         std::ranges::any_of(entry.names(), [&](const std::string& name) {
           return name_match_ == NameMatch::kWhole
                      ? name == word_
                      : absl::StrContains(name, word_);
         });
}

absl::StatusOr<std::vector<Selector>> ParseSelectors(
    const google::protobuf::RepeatedPtrField<std::string>& words) {
  if (words.empty() || words.size() > kMaxSelectors) {
    return absl::InvalidArgumentError(
        absl::StrCat("give between 1 and ", kMaxSelectors, " keys or names"));
  }
  std::vector<Selector> selectors;
  for (const std::string& word : words) {
    if (word.empty()) return absl::InvalidArgumentError("a name is empty");
    selectors.emplace_back(word, Selector::NameMatch::kWhole);
  }
  return selectors;
}

void AddTrouble(v1::Inventory& inventory, std::string_view action,
                const absl::Status& status) {
  if (status.ok()) return;
  const std::string text = AsUtf8(absl::StrCat(action, ": ", status.message()));
  if (std::ranges::count(inventory.troubles(), text) == 0) {
    inventory.add_troubles(text);
  }
}

EntrySearch::EntrySearch(Cache& cache, const Identity& identity,
                         std::vector<Selector> selectors,
                         absl::FunctionRef<bool()> caller_left, Filter filter)
    : cache_(cache),
      identity_(identity),
      selectors_(std::move(selectors)),
      caller_left_(caller_left),
      filter_(std::move(filter)) {}

absl::StatusOr<v1::Inventory> EntrySearch::Run(bool includes_this_machine,
                                               bool includes_shared_tier) && {
  using enum Lookup::Source;
  inventory_.set_has_shared_tier(cache_.has_shared_tier());
  inventory_.set_own_values_only(identity_.role < Role::kAdminister);
  if (includes_this_machine) {
    AddTrouble(inventory_, "cannot read the cache", Search(kDisk));
    AddTrouble(inventory_, "cannot read a seed", Search(kSeed));
    AddTrouble(inventory_, "cannot read the cache", Search(kMemory));
  }
  if (includes_shared_tier) {
    AddTrouble(inventory_, "cannot search the shared tier", Search(kShared));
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

absl::Status EntrySearch::Search(Lookup::Source source) {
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
    if (source == Lookup::Source::kShared && absl::IsUnavailable(status)) break;
  }
  return status;
}

void EntrySearch::Consider(Lookup::Source source, const CacheKey& key,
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
  if (filter_ && !found_.contains(key) && !filter_(key, entry, described))
    return;
  v1::CacheEntry& found =
      found_.try_emplace(key, std::move(described)).first->second;
  if (source == kSeed) found.set_in_seed(true);
  if (source == kShared) found.set_in_shared_tier(true);
  // What is in memory may be a copy of a seed's entry.
  if (source == kDisk || (source == kMemory && !found.in_seed())) {
    found.set_in_cache(true);
  }
}

}  // namespace cubind
