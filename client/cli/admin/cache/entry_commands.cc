// The commands on single entries. They go through the daemon, since only it
// knows the shared tier, the seeds and the caller's identity.
#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "base/units.h"
#include "client/cli/admin/commands.h"
#include "client/cli/admin/daemon.h"
#include "client/cli/admin/output.h"
#include "proto/target_filter.h"

namespace cubind::admin {
namespace {

std::string_view KindOf(const v1::CacheEntry& entry) {
  if (entry.work_kind() == v1::WORK_KIND_BUILD) return "build";
  return entry.is_kernel() ? "kernel" : "value";
}

std::string NamesOf(const v1::CacheEntry& entry) {
  if (entry.names().empty()) return "(no name)";
  return Printable(absl::StrJoin(entry.names(), ", "));
}

// Such as "value 160b0178d2fb (add_kernel)".
std::string TitleOf(const v1::CacheEntry& entry) {
  return absl::StrCat(
      KindOf(entry), " ", ShortKey(entry.key()),
      entry.names().empty() ? "" : absl::StrCat(" (", NamesOf(entry), ")"));
}

// Returns the names whose condition is true.
std::vector<std::string_view> Places(
    std::initializer_list<std::pair<bool, std::string_view>> candidates) {
  std::vector<std::string_view> places;
  for (const auto& [is_true, name] : candidates) {
    if (is_true) places.push_back(name);
  }
  return places;
}

absl::Status CheckIsText(const std::string& word) {
  if (AsUtf8(word) == word) return absl::OkStatus();
  return absl::InvalidArgumentError(Quoted(word) + " is not UTF-8");
}

// Prints why the daemon could not search every entry. Returns false if that
// makes the command fail.
bool ReportTroubles(const v1::Inventory& inventory, bool wants_shared_tier) {
  for (const std::string& trouble : inventory.troubles()) {
    PrintError(Printable(trouble));
  }
  if (inventory.own_values_only()) {
    PrintError(
        "only your own values were searched; kernels and "
        "other values need the role administer");
  }
  const bool lacks_tier = wants_shared_tier && !inventory.has_shared_tier() &&
                          !client::Variable("CUBIND_REMOTE").empty();
  if (lacks_tier) {
    PrintError(
        "the shared tier was not searched, since the daemon "
        "started without CUBIND_REMOTE; run `cubind stop` first");
  }
  return inventory.troubles().empty() && !lacks_tier;
}

void ReportUnmatched(const v1::Inventory& inventory) {
  for (const std::string& selector : inventory.unmatched()) {
    PrintError(absl::StrCat("nothing matches ", Quoted(selector),
                            "; give a kernel's or a unit's whole name, or 8 or "
                            "more digits of a key from `cubind cache ls`"));
  }
}

// `method` is the daemon's, and `verb` is such as "pushed".
absl::StatusOr<bool> CopyEntries(const Flags& flags, std::string_view method,
                                 std::string_view verb) {
  v1::CopyRequest request;
  for (const std::string& selector : flags.arguments) {
    RETURN_IF_ERROR(CheckIsText(selector));
    request.add_selectors(selector);
  }
  RETURN_IF_ERROR(CheckIsText(flags.arch));
  RETURN_IF_ERROR(TargetFilter::Parse(flags.arch).status());
  request.set_arch(flags.arch);
  ASSIGN_OR_RETURN(Daemon daemon, Daemon::Find());
  ASSIGN_OR_RETURN(const auto inventory,
                   daemon.Call<v1::Inventory>(method, request));
  if (!inventory.has_shared_tier()) {
    return absl::FailedPreconditionError(
        "the daemon has no shared tier; set CUBIND_REMOTE, and run `cubind "
        "stop` so that the next daemon reads it");
  }
  uint64_t copied = 0, bytes = 0, present = 0, bound = 0;
  for (const v1::CacheEntry& entry : inventory.entries()) {
    if (entry.copied()) {
      ++copied;
      bytes += entry.bytes();
    } else if (entry.is_bound_to_machine()) {
      ++bound;
    } else if (entry.in_shared_tier() &&
               (entry.in_cache() || entry.in_seed())) {
      ++present;
    }
  }
  const uint64_t failed = inventory.entries().size() - copied - present - bound;
  std::cout << verb << ' ' << Count(copied, "entry") << ", "
            << FormatSize(bytes) << "; " << present << " there already"
            << (failed == 0 ? "" : absl::StrCat("; ", failed, " not ", verb))
            << '\n';
  if (bound > 0) {
    PrintError(absl::StrCat(
        "left out ", Count(bound, "value"),
        ", such as tuning results, graphs and builds: only those made with "
        "CUBIND_TENANT cross machines, and only with CUBIND_REMOTE_KEY"));
  }
  // An empty selector stands for all entries, of which there may be none.
  const bool lacks_match =
      !flags.arguments.empty() && !inventory.unmatched().empty();
  if (lacks_match) ReportUnmatched(inventory);
  return ReportTroubles(inventory, /*wants_shared_tier=*/true) && !lacks_match;
}

}  // namespace

absl::StatusOr<bool> PushEntries(const Flags& flags) {
  return CopyEntries(flags, "Admin/Push", "pushed");
}

absl::StatusOr<bool> PullEntries(const Flags& flags) {
  return CopyEntries(flags, "Admin/Pull", "pulled");
}

absl::StatusOr<bool> ListCache(const std::string& selector,
                               bool includes_shared_tier) {
  RETURN_IF_ERROR(CheckIsText(selector));
  v1::ListRequest request;
  request.set_selector(selector);
  request.set_includes_shared_tier(includes_shared_tier);
  ASSIGN_OR_RETURN(Daemon daemon, Daemon::Find());
  ASSIGN_OR_RETURN(auto inventory,
                   daemon.Call<v1::Inventory>("Admin/List", request));
  std::ranges::stable_sort(*inventory.mutable_entries(), {}, NamesOf);
  for (const v1::CacheEntry& entry : inventory.entries()) {
    const auto places = Places({{entry.in_cache(), "cache"},
                                {entry.in_seed(), "seed"},
                                {entry.in_shared_tier(), "shared"}});
    absl::PrintF("%s  %-6s  %9s  %-12s  %s%s\n", ShortKey(entry.key()),
                 KindOf(entry), FormatSize(entry.bytes()),
                 absl::StrJoin(places, ","), NamesOf(entry),
                 entry.owner().empty()
                     ? ""
                     : absl::StrCat("  [", Printable(entry.owner()), "]"));
  }
  if (inventory.entries().empty()) PrintError("no entries found");
  return ReportTroubles(inventory, includes_shared_tier);
}

absl::StatusOr<bool> ForgetEntries(const std::vector<std::string>& selectors) {
  v1::ForgetRequest request;
  for (const std::string& selector : selectors) {
    RETURN_IF_ERROR(CheckIsText(selector));
    request.add_selectors(selector);
  }
  ASSIGN_OR_RETURN(Daemon daemon, Daemon::Find());
  ASSIGN_OR_RETURN(const auto inventory,
                   daemon.Call<v1::Inventory>("Admin/Forget", request));
  bool is_complete = inventory.unmatched().empty();
  for (const v1::CacheEntry& entry : inventory.entries()) {
    const auto removed =
        Places({{entry.removed_from_cache(), "the cache"},
                {entry.removed_from_shared_tier(), "the shared tier"}});
    if (!removed.empty()) {
      std::cout << "removed " << TitleOf(entry) << " from "
                << absl::StrJoin(removed, " and ") << '\n';
    }
    if (entry.in_seed()) {
      PrintError(
          absl::StrCat("a seed still has ", TitleOf(entry),
                       " and will serve it, since seeds are never written"));
      is_complete = false;
    }
  }
  ReportUnmatched(inventory);
  if (ReportTroubles(inventory, /*wants_shared_tier=*/true)) return is_complete;
  PrintError("copies may remain; run this again once that is mended");
  return false;
}

}  // namespace cubind::admin
