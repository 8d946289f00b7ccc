// One HTML page that loads nothing and runs no script.
#include <algorithm>
#include <iostream>
#include <map>
#include <numeric>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "client/cli/admin/commands.h"
#include "client/cli/admin/history/chart.h"
#include "client/cli/admin/history/figures.h"
#include "client/cli/admin/history/timeline.h"
#include "client/cli/admin/output.h"

namespace cubind::admin {
namespace {

constexpr size_t kMaxTableRows = 25;

constexpr std::string_view kHead = R"html(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>cubind report</title>
<style>
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em }
h1 { margin-bottom: 0 }
h2 { font-size: 1.15em; margin: 1.8em 0 .5em }
.totals { display: flex; flex-wrap: wrap; gap: .6em 2.5em }
.totals b { display: block; font-size: 1.6em }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .25em .9em .25em 0; white-space: nowrap }
th { white-space: normal; vertical-align: bottom }
td { border-top: 1px solid #8884 }
.number { text-align: right; font-variant-numeric: tabular-nums }
.text { font: 13px/1.65 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere;
        min-width: 12em }
.wrapped { white-space: normal }
.key { font: 13px/1.65 ui-monospace, monospace }
.rank td { border: 0; padding-block: 0; opacity: .7 }
.rank td:first-child { padding-left: 1.5em }
.timeline { width: 100% }
text { font-size: 12px; fill: currentColor }
rect { fill: var(--colour) }
.legend span { margin-right: 1em; white-space: nowrap; font-size: 13px }
.legend i { display: inline-block; width: .8em; height: .8em; margin-right: .35em;
            background: var(--colour) }
.ttir, .glir { --colour: #e6ab02 }
.ttgir, .layout { --colour: #56b4e9 }
.llir { --colour: #0072b2 }
.ptx, .amdgcn { --colour: #cc79a7 }
.cubin, .hsaco { --colour: #6a51a3 }
.front { --colour: #e6ab02 }
.kernel { --colour: #7f9bb5 }
.build, .launcher { --colour: #a6761d }
.tuning { --colour: #e7752b }
.graph { --colour: #b3b35a }
.failed { --colour: #d7301f }
.hit { --colour: #009e73 }
.grid { --colour: #8885 }
</style>
<h1>cubind report</h1>
)html";

std::string Cell(std::string_view text, std::string_view style = "") {
  return absl::StrCat("<td class=\"", style, "\">", HtmlEscaped(text));
}

std::string NumberCell(const absl::AlphaNum& figure) {
  return Cell(figure.Piece(), "number");
}

std::string TimeCell(uint64_t microseconds) {
  return NumberCell(microseconds == 0 ? "-" : TimeSpan(microseconds));
}

std::string ListCell(const std::set<std::string>& words,
                     std::string_view style = "") {
  return Cell(Printable(absl::StrJoin(words, ", ")), style);
}

// A title that starts with '#' heads a column of numbers.
std::string TableHead(const std::vector<std::string_view>& titles) {
  std::string html = "<table><tr>";
  for (std::string_view title : titles) {
    const bool is_number = absl::ConsumePrefix(&title, "#");
    absl::StrAppend(&html, is_number ? "<th class=\"number\">" : "<th>", title);
  }
  return html;
}

std::string TableEnd(size_t rows) {
  if (rows <= kMaxTableRows) return "</table>\n";
  return absl::StrCat("</table>\n<p>", rows - kMaxTableRows,
                      " more are in <code>cubind report --json</code>.\n");
}

uint64_t RequestsOf(const v1::WorkCounts& counts) {
  return counts.hits() + counts.misses() + counts.failures();
}

v1::WorkCounts CountsOfAllKinds(const Figures::Totals& totals) {
  v1::WorkCounts sum;
  for (const auto& [kind, name] : kCountedKinds) {
    const v1::WorkCounts& counts = totals.counts[kind];
    sum.set_hits(sum.hits() + counts.hits());
    sum.set_misses(sum.misses() + counts.misses());
    sum.set_failures(sum.failures() + counts.failures());
  }
  return sum;
}

std::string Headline(const Figures& figures) {
  const Figures::Totals& totals = figures.totals;
  const v1::WorkCounts counts = CountsOfAllKinds(totals);
  std::string html = "<p class=\"totals\">";
  const auto add = [&](const absl::AlphaNum& figure, std::string_view words) {
    absl::StrAppend(&html, "<span><b>", figure, "</b> ", words, "</span>\n");
  };
  add(TimeSpan(totals.saved.Sum()), "of wall time saved");
  add(TimeSpan(std::reduce(totals.spent.begin(), totals.spent.end())), "spent");
  add(counts.hits(), "hits");
  add(counts.misses(), "misses");
  add(counts.failures(), "failed");
  return html;
}

std::string KindsTable(const Figures& figures) {
  std::string html =
      TableHead({"Work", "#Requests", "#Local hits", "#Remote hits", "#Joined",
                 "#Misses", "#Failed", "#Time of misses", "#Saved"});
  for (const auto& [kind, name] : kCountedKinds) {
    const v1::WorkCounts& counts = figures.totals.counts[kind];
    if (RequestsOf(counts) == 0 && kind != WorkKind::kKernel) continue;
    std::map<v1::Origin, uint64_t> hits = figures.hits_by_origin[kind];
    const uint64_t remote = hits[v1::ORIGIN_REMOTE];
    const uint64_t joined = hits[v1::ORIGIN_JOINED];
    absl::StrAppend(&html, "\n<tr>", Cell(WordsFor(kind).plural),
                    NumberCell(RequestsOf(counts)),
                    NumberCell(counts.hits() - remote - joined),
                    NumberCell(remote), NumberCell(joined),
                    NumberCell(counts.misses()), NumberCell(counts.failures()),
                    TimeCell(counts.microseconds()),
                    TimeCell(figures.totals.saved[kind]));
  }
  html += "</table>\n";
  if (figures.starting_workers == 0) return html;
  return absl::StrCat(html, "<p>Starting workers took ",
                      TimeSpan(figures.starting_workers),
                      ", which is charged to no kernel.\n");
}

std::string CellsOfTotals(const Figures::Totals& totals) {
  const v1::WorkCounts counts = CountsOfAllKinds(totals);
  std::string html = NumberCell(counts.hits()) + NumberCell(counts.misses());
  for (const int64_t time : totals.spent) html += TimeCell(time);
  return html + TimeCell(totals.saved.Sum());
}

// Shows the latest jobs, and the first ranks of each.
std::string JobsTable(const Figures& figures) {
  constexpr size_t kMaxRanks = 8;
  const std::vector<Figures::Job>& jobs = figures.jobs;
  if (jobs.empty()) return "<p>None.\n";
  std::string html =
      TableHead({"Job", "Host", "Began", "#Hits", "#Misses", "#Front end",
                 "#Compiles", "#Builds", "#Timing", "#Graphs", "#Saved"});
  for (const Figures::Job& job :
       std::span(jobs).last(std::min(jobs.size(), kMaxTableRows))) {
    absl::StrAppend(&html, "\n<tr>", Cell(Printable(job.name), "text"),
                    ListCell(job.hosts, "wrapped"),
                    Cell(LocalTime(job.began), "wrapped"),
                    CellsOfTotals(job.totals));
    const size_t shown = std::min(job.ranks.size(), kMaxRanks);
    for (const auto& [rank, totals] : std::span(job.ranks).first(shown)) {
      absl::StrAppend(&html, "\n<tr class=\"rank\">",
                      Cell("rank " + Printable(rank)), "<td><td>",
                      CellsOfTotals(totals));
    }
    if (shown < job.ranks.size()) {
      absl::StrAppend(&html, "\n<tr class=\"rank\"><td>",
                      Count(job.ranks.size() - shown, "more rank"));
    }
  }
  return html + TableEnd(jobs.size());
}

// Empty if no work of the kind was done.
std::string MostExpensive(const Figures& figures, const NamedKind& named) {
  std::vector<const Figures::Group*> groups;
  for (const Figures::Group& group : figures.groups) {
    if (group.kind == named.kind && !group.key_of_longest.empty())
      groups.push_back(&group);
  }
  if (groups.empty()) return "";
  const bool of_kernels = named.kind == WorkKind::kKernel;
  std::string html = absl::StrCat(
      "<h2>The most expensive ", WordsFor(named.kind).plural, "</h2>\n",
      TableHead({"Name", "#Variants", "#Hits", "#Misses", "#Queued", "#Time",
                 "", "#Longest", "Its key",
                 of_kernels ? "Target and engine" : "Not stored"}));
  for (const Figures::Group* group :
       std::span(groups).first(std::min(groups.size(), kMaxTableRows))) {
    const v1::WorkCounts& sums = group->sums();
    std::vector<BarPart> parts = group->stages;
    uint64_t rest = sums.microseconds();
    for (const auto& [stage, time] : parts) rest -= std::min(rest, time);
    if (rest != 0) parts.emplace_back(named.name, rest);
    std::set<std::string> remarks = of_kernels ? group->targets : group->causes;
    remarks.insert(group->engines.begin(), group->engines.end());
    absl::StrAppend(&html, "\n<tr>", Cell(ShownName(group->name), "text"),
                    NumberCell(group->keys.size()), NumberCell(sums.hits()),
                    NumberCell(sums.misses()), TimeCell(group->queued),
                    TimeCell(sums.microseconds()), "<td>",
                    DrawBar(parts, groups.front()->sums().microseconds()),
                    TimeCell(group->longest),
                    Cell(ShortKey(group->key_of_longest), "key"),
                    ListCell(remarks, "wrapped"));
  }
  return html + TableEnd(groups.size());
}

std::string FailuresTable(const Figures& figures) {
  if (figures.failures.empty()) return "<p>None.\n";
  std::string html = TableHead({"Name", "#Requests", "Kind", "Message"});
  for (const auto& [failure, count] : figures.failures) {
    absl::StrAppend(&html, "\n<tr>", Cell(ShownName(failure.name), "text"),
                    NumberCell(count), Cell(failure.outcome),
                    Cell(failure.message, "text"));
  }
  return html + "</table>\n";
}

std::string PageOf(const Timeline& timeline, const Figures& figures) {
  std::string page = absl::StrCat(
      kHead, "<p>From ", LocalTime(timeline.began), ", for ",
      TimeSpan(timeline.length), ".\n", Headline(figures),
      "<h2>Where the time went</h2>\n", DrawTimeSpent(figures.totals.spent),
      KindsTable(figures), "<h2>Jobs</h2>\n", JobsTable(figures),
      "<h2>Timeline</h2>\n", DrawTimeline(timeline));
  if (timeline.compiles.empty()) page += "<p>Nothing was compiled.\n";
  for (const NamedKind& kind : kCountedKinds)
    page += MostExpensive(figures, kind);
  return absl::StrCat(page, "<h2>Failures</h2>\n", FailuresTable(figures),
                      "</html>\n");
}

}  // namespace

absl::StatusOr<bool> WriteReport(const Flags& flags) {
  ASSIGN_OR_RETURN(const Timeline timeline, Timeline::Load(flags));
  const Figures figures = Figures::Of(timeline.history);
  const std::string text =
      flags.as_json ? FiguresAsJson(figures, timeline.began, timeline.length)
                    : PageOf(timeline, figures);
  RETURN_IF_ERROR(
      WriteOutput(flags.output, [&](int fd) { return WriteAll(fd, text); }));
  if (!flags.as_json || flags.output != "-") {
    std::cerr << flags.output << ": "
              << Count(RequestsOf(CountsOfAllKinds(figures.totals)), "request")
              << '\n';
  }
  return true;
}

}  // namespace cubind::admin
