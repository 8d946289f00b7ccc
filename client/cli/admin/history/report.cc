// One HTML page that loads nothing and runs no script.
#include <algorithm>
#include <iostream>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "client/cli/admin/commands.h"
#include "client/cli/admin/history/chart.h"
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
td { border-top: 1px solid #8884 }
.number { text-align: right; font-variant-numeric: tabular-nums }
.text { font: 13px/1.65 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere;
        min-width: 14em }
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
.build { --colour: #a6761d }
.other { --colour: #aaa }
.failed { --colour: #d7301f }
.hit { --colour: #009e73 }
.grid { --colour: #8885 }
</style>
<h1>cubind report</h1>
)html";

std::string Cell(std::string_view text, std::string_view style = "") {
  return absl::StrCat("<td class=\"", style, "\">", HtmlEscaped(text));
}

// The figures for builds, or else for kernels.
std::string Totals(const Timeline& timeline, bool of_builds) {
  std::map<v1::Origin, uint64_t> answered;
  uint64_t requests = 0;
  uint64_t failed = 0;
  uint64_t working = 0;
  for (const v1::Event& event : timeline.history.events()) {
    if (IsBuild(event) != of_builds) continue;
    ++requests;
    ++(event.has_failure() ? failed : answered[event.origin()]);
    if (event.origin() == v1::ORIGIN_COMPILED) working += event.worked();
  }
  if (of_builds && requests == 0) return "";

  std::string html = "<p class=\"totals\">";
  const auto add = [&](const absl::AlphaNum& figure, std::string_view words) {
    absl::StrAppend(&html, "<span><b>", figure, "</b> ", words, "</span>\n");
  };
  add(requests, of_builds ? "build commands" : "requests");
  add(answered[v1::ORIGIN_MEMORY] + answered[v1::ORIGIN_DISK] +
          answered[v1::ORIGIN_SEED],
      "local hits");
  add(answered[v1::ORIGIN_REMOTE], "remote hits");
  add(answered[v1::ORIGIN_JOINED], "joined");
  add(answered[v1::ORIGIN_COMPILED], of_builds ? "built" : "compiled");
  add(failed, "failed");
  add(TimeSpan(working), of_builds ? "spent building" : "spent compiling");
  return html;
}

// The longest builds, or else the longest compiles of kernels.
std::vector<const Timeline::Compile*> Longest(const Timeline& timeline,
                                              bool of_builds) {
  std::vector<const Timeline::Compile*> longest;
  for (const Timeline::Compile& compile : timeline.compiles) {
    if (IsBuild(compile.event) == of_builds) longest.push_back(&compile);
  }
  std::ranges::sort(longest, std::greater(),
                    [](auto* each) { return each->span.length; });
  longest.resize(std::min(longest.size(), kMaxTableRows));
  return longest;
}

std::string MostExpensiveBuilds(const Timeline& timeline) {
  const auto longest = Longest(timeline, /*of_builds=*/true);
  if (longest.empty()) return "";
  std::string html =
      "<h2>The most expensive builds</h2>\n"
      R"(<table><tr><th>Unit<th class="number">Queued<th class="number">Time<th><th>Outcome<th>Key)";
  for (const Timeline::Compile* build : longest) {
    const v1::Event& event = build->event;
    const std::string& cause = event.not_stored();
    absl::StrAppend(
        &html, "\n<tr>", Cell(NameOf(event), "text"),
        Cell(TimeSpan(event.waited()), "number"),
        Cell(TimeSpan(build->span.length), "number"), "<td>",
        DrawBar(*build, longest.front()->span.length),
        Cell(OutcomeOf(event) + (cause.empty() ? "" : ": " + Printable(cause)),
             "text"),
        Cell(ShortKey(event.key())));
  }
  return html + "</table>\n";
}

std::string MostExpensiveKernels(const Timeline& timeline) {
  const auto longest = Longest(timeline, /*of_builds=*/false);
  if (longest.empty()) return "<p>Nothing was compiled.\n";
  std::map<std::string_view, uint64_t> requests;
  for (const v1::Event& event : timeline.history.events())
    ++requests[event.key()];

  std::string html =
      R"(<table><tr><th>Kernel<th>Target<th>Engine<th class="number">Requests)"
      R"(<th class="number">Queued<th class="number">Time<th>Stages<th>Key)";
  for (const Timeline::Compile* compile : longest) {
    const v1::Event& event = compile->event;
    absl::StrAppend(
        &html, "\n<tr>", Cell(NameOf(event), "text"),
        Cell(Printable(event.arch())),
        Cell(event.has_failure() ? "(failed)"
                                 : InWords(v1::Engine_Name(event.engine()))),
        Cell(absl::StrCat(requests[event.key()]), "number"),
        Cell(TimeSpan(event.waited()), "number"),
        Cell(TimeSpan(compile->span.length), "number"), "<td>",
        DrawBar(*compile, longest.front()->span.length),
        Cell(ShortKey(event.key())));
  }
  return html + "</table>\n";
}

std::string Failures(const Timeline& timeline) {
  std::map<std::tuple<std::string, std::string, std::string_view>, uint64_t>
      counts;
  for (const v1::Event& event : timeline.history.events()) {
    if (!event.has_failure()) continue;
    ++counts[{NameOf(event), OutcomeOf(event),
              event.failure().cause().message()}];
  }
  if (counts.empty()) return "<p>None.\n";
  std::string html =
      R"(<table><tr><th>Name<th class="number">Requests<th>Kind<th>Message)";
  for (const auto& [failure, count] : counts) {
    const auto& [name, kind, message] = failure;
    absl::StrAppend(&html, "\n<tr>", Cell(name, "text"),
                    Cell(absl::StrCat(count), "number"), Cell(kind),
                    Cell(message, "text"));
  }
  return html + "</table>\n";
}

}  // namespace

absl::StatusOr<bool> WriteReport(const Flags& flags) {
  ASSIGN_OR_RETURN(const Timeline timeline, Timeline::Load(flags));
  const std::string page = absl::StrCat(
      kHead, "<p>From ", LocalTime(timeline.began), ", for ",
      TimeSpan(timeline.length), ".\n", Totals(timeline, /*of_builds=*/false),
      Totals(timeline, /*of_builds=*/true), "<h2>Timeline</h2>\n",
      DrawTimeline(timeline), "<h2>The most expensive kernels</h2>\n",
      MostExpensiveKernels(timeline), MostExpensiveBuilds(timeline),
      "<h2>Failures</h2>\n", Failures(timeline), "</html>\n");
  RETURN_IF_ERROR(
      WriteOutput(flags.output, [&](int fd) { return WriteAll(fd, page); }));
  std::cerr << flags.output << ": "
            << Count(timeline.history.events_size(), "request") << '\n';
  return true;
}

}  // namespace cubind::admin
