#ifndef CUBIND_SERVER_STORAGE_ENTRY_SEARCH_H_
#define CUBIND_SERVER_STORAGE_ENTRY_SEARCH_H_

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cache/cache.h"
#include "proto/admin.pb.h"
#include "server/common/identity.h"

namespace cubind {

// Matches entries by a prefix of their key, or else by a kernel's name.
class Selector {
 public:
  enum class NameMatch { kWhole, kPart };

  // An empty word matches every entry.
  Selector(std::string_view word, NameMatch name_match);

  const std::string& word() const { return word_; }
  // Empty for a name.
  const std::string& key_prefix() const { return key_prefix_; }

  bool Matches(const v1::CacheEntry& entry) const;

 private:
  std::string word_;
  std::string key_prefix_;
  NameMatch name_match_;
};

// Takes from 1 to 1000 keys or whole names.
absl::StatusOr<std::vector<Selector>> ParseSelectors(
    const google::protobuf::RepeatedPtrField<std::string>& words);

// Adds the error to the inventory's troubles, unless it is there already.
void AddTrouble(v1::Inventory& inventory, std::string_view action,
                const absl::Status& status);

// Collects the entries that match a selector, and that the caller may see.
class EntrySearch {
 public:
  // Is called for an entry that matches, until it has once returned true, which
  // puts the entry into the result. It may add to the description.
  using Filter =
      std::function<bool(const CacheKey&, const Entry&, v1::CacheEntry&)>;

  EntrySearch(Cache& cache, const Identity& identity,
              std::vector<Selector> selectors,
              absl::FunctionRef<bool()> caller_left, Filter filter = nullptr);

  // Fails as Cancelled once `caller_left` is true.
  absl::StatusOr<v1::Inventory> Run(bool includes_this_machine,
                                    bool includes_shared_tier) &&;

 private:
  absl::Status Search(Lookup::Source source);
  void Consider(Lookup::Source source, const CacheKey& key, const Entry& entry);

  Cache& cache_;
  const Identity& identity_;
  const std::vector<Selector> selectors_;
  const absl::FunctionRef<bool()> caller_left_;
  const Filter filter_;
  v1::Inventory inventory_;
  std::map<CacheKey, v1::CacheEntry> found_;
  std::set<std::string> matched_;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_STORAGE_ENTRY_SEARCH_H_
