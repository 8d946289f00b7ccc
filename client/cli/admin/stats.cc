#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/units.h"
#include "client/cli/admin/commands.h"
#include "client/cli/admin/daemon.h"
#include "client/cli/admin/output.h"

namespace cubind::admin {
namespace {

void PrintRow(std::string_view label, std::string_view text) {
  absl::PrintF("%-12s %s\n", label, text);
}

// Prints the counts that are not zero, if there are any.
void PrintCounts(
    std::string_view label,
    std::initializer_list<std::pair<uint64_t, std::string_view>> counts) {
  std::vector<std::string> parts;
  for (const auto& [count, words] : counts) {
    if (count != 0) parts.push_back(absl::StrCat(count, " ", words));
  }
  if (!parts.empty()) PrintRow(label, absl::StrJoin(parts, ", "));
}

void PrintCauses(
    std::string_view label,
    const google::protobuf::RepeatedPtrField<v1::CauseCount>& causes) {
  const auto format = [](std::string* out, const v1::CauseCount& each) {
    absl::StrAppend(out, each.count(), " ", Printable(each.cause()));
  };
  if (!causes.empty()) PrintRow(label, absl::StrJoin(causes, ", ", format));
}

void PrintTimes(std::string_view label, uint64_t spent,
                std::string_view activity, uint64_t saved) {
  PrintRow(label, absl::StrCat(TimeSpan(spent), " ", activity, ", ",
                               TimeSpan(saved), " saved"));
}

void PrintBuilds(const v1::StatsResponse& stats) {
  if (stats.builds() + stats.build_hits() + stats.builds_waiting() == 0 &&
      stats.builds_unchanged().empty()) {
    return;
  }
  PrintRow("builds", absl::StrCat(stats.build_hits(), " found, ",
                                  stats.builds(), " run"));
  PrintCounts("  now", {{stats.builds_running(), "running"},
                        {stats.builds_waiting(), "waiting"}});
  PrintTimes("  time", stats.build_milliseconds() * 1000, "building",
             stats.build_saved_milliseconds() * 1000);
  PrintCauses("  not stored", stats.builds_not_stored());
  PrintCauses("  unchanged", stats.builds_unchanged());
}

// The kinds that have no rows of their own.
void PrintOtherWork(const v1::StatsResponse& stats) {
  for (const v1::WorkCounts& work : stats.work()) {
    const auto kind = static_cast<WorkKind>(work.kind());
    if (kind == WorkKind::kKernel || kind == WorkKind::kBuild) continue;
    if (work.hits() + work.misses() + work.failures() == 0) continue;
    const KindWords words = WordsFor(kind);
    PrintRow(words.plural, absl::StrCat(work.hits(), " found, ", work.misses(),
                                        " ", words.participle));
    PrintTimes("  time", work.microseconds(), words.activity,
               work.saved_microseconds());
  }
}

void PrintRequests(const v1::StatsResponse& stats) {
  const uint64_t requests = stats.requests();
  const int width = static_cast<int>(absl::StrCat(requests).size());
  const auto print = [&](std::string_view label, uint64_t count) {
    PrintRow(label, absl::StrFormat("%*d  %3.0f%%", width, count,
                                    100.0 * count / requests));
  };
  PrintRow("requests", absl::StrCat(requests));
  if (requests == 0) return;
  print("  hits", stats.hits());
  if (stats.remote_configured() || stats.forwarded() != 0)
    print("  remote", stats.remote_hits());
  print("  joined", stats.joined());
  print("  compiles", stats.compiles() + stats.job_compiles());
  if (stats.job_compiles() != 0) print("    in jobs", stats.job_compiles());
  if (stats.forwarded() != 0) print("  forwarded", stats.forwarded());
  print("  errors", stats.errors());
  // A daemon of an earlier release has only kernels in its total.
  uint64_t saved = stats.saved_milliseconds() * 1000;
  for (const v1::WorkCounts& work : stats.work()) {
    if (work.kind() == v1::WORK_KIND_KERNEL) saved = work.saved_microseconds();
  }
  PrintTimes("time", stats.compile_milliseconds() * 1000, "compiling", saved);
}

}  // namespace

absl::StatusOr<bool> PrintStats() {
  ASSIGN_OR_RETURN(Daemon daemon, Daemon::Find());
  ASSIGN_OR_RETURN(const auto stats, daemon.CallIfRunning<v1::StatsResponse>(
                                         "Compiler/Stats", v1::StatsRequest()));
  const client::Settings& settings = daemon.settings();
  PrintRow("daemon", settings.address.text + (stats ? "" : " (not running)"));
  if (!settings.named_address) PrintRow("directory", settings.cache_dir);
  if (!stats) return true;

  PrintRow("cache", Count(stats->cache_entries(), "entry") + ", " +
                        FormatSize(stats->cache_bytes()));
  if (stats->remote_configured()) {
    PrintRow("shared tier",
             absl::StrCat(
                 stats->remote_bypassed() ? "bypassed (see `cubind doctor`); "
                                          : "in use; ",
                 FormatSize(stats->remote_bytes_received()), " fetched, ",
                 FormatSize(stats->remote_bytes_sent()), " sent in ",
                 Count(stats->remote_uploads(), "upload")));
    PrintCounts("  ahead",
                {{stats->remote_prefetches(), "fetched before a job asked"}});
  }
  PrintRow("workers",
           absl::StrCat(stats->workers(), " alive, ",
                        stats->sandboxed() ? "sandboxed; " : "not sandboxed; ",
                        Count(stats->waiting(), "request"), " waiting"));
  PrintRequests(*stats);
  PrintOtherWork(*stats);
  PrintBuilds(*stats);
  if (const uint64_t saved = stats->saved_milliseconds(); saved != 0)
    PrintRow("saved", TimeSpan(saved * 1000) + " of the jobs' wall time");
  PrintCounts("values",
              {{stats->value_hits(), "found"}, {stats->claims(), "claimed"}});
  PrintCounts("to Triton",
              {{stats->fallbacks_unsupported(), "unsupported"},
               {stats->fallbacks_unmeasured(), "not known to be as fast"},
               {stats->fallbacks_failed(), "after a failure"}});
  PrintCounts("trouble",
              {{stats->crashes(), "crashed"},
               {stats->quarantined(), "quarantined"},
               {stats->overloads(), "turned away"},
               {stats->cache_errors(), "in the cache"},
               {stats->remote_errors(), "in calls to the shared tier"},
               {stats->remote_refused(), "refused from the shared tier"}});
  return true;
}

}  // namespace cubind::admin
