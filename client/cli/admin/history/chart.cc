#include "client/cli/admin/history/chart.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/cli/admin/output.h"
#include "proto/events.h"

namespace cubind::admin {
namespace {

constexpr double kWidth = 1000;
constexpr double kLabelWidth = 70;
constexpr double kHitsHeight = 28;
// In pixels. The stages of a narrower compile would be too small to see.
constexpr double kNarrowestWithStages = 3;

// In pipeline order. Each name is also a class of the style sheet.
constexpr std::string_view kStages[] = {"ttir",   "glir",  "ttgir",
                                        "layout", "llir",  "ptx",
                                        "amdgcn", "cubin", "hsaco"};

std::string_view ClassOf(std::string_view stage) {
  return std::ranges::count(kStages, stage) != 0 ? stage : "kernel";
}

std::string Box(std::string_view style, double x, double y, double width,
                double height) {
  return absl::StrFormat(
      R"(<rect class="%s" x="%.1f" y="%.1f" width="%.1f" height="%.1f"/>)",
      style, x, y, width, height);
}

std::string Text(std::string_view anchor, double x, double y,
                 std::string_view text) {
  return absl::StrFormat(
      R"(<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>)", x, y, anchor,
      text);
}

// `scale` is pixels for each microsecond.
std::string DrawCompile(const Timeline::Compile& compile, double x, double y,
                        double scale, double height) {
  const v1::Event& event = compile.event;
  const double width = compile.span.length * scale;
  const bool shows_stages = width >= kNarrowestWithStages;
  const std::string_view unsplit = WordsFor(WorkKindOf(event)).noun;
  std::string svg = absl::StrCat(
      "<g><title>", HtmlEscaped(NameOf(event)), ": ", OutcomeOf(event), ", ",
      TimeSpan(compile.span.length), "</title>",
      Box(event.has_failure() ? "failed" : unsplit, x, y,
          std::max(width, event.has_failure() ? 2.0 : 0.5), height));
  for (const auto& [name, span] : compile.stages) {
    if (!shows_stages) break;
    svg += Box(ClassOf(name), x + (span.start - compile.span.start) * scale, y,
               span.length * scale, height);
  }
  return svg + "</g>\n";
}

std::string DrawHits(const Timeline& timeline, double top) {
  std::array<int, 250> hits = {};
  for (const v1::Event& event : timeline.history.events()) {
    if (!IsHit(event) || !IsCounted(event)) continue;
    ++hits[timeline.SpanOf(event).end() * (hits.size() - 1) / timeline.length];
  }
  const double most = std::ranges::max(hits);
  const double step = kWidth / hits.size();
  std::string svg = Text("end", -8, top + kHitsHeight - 8, "hits");
  for (size_t i = 0; i < hits.size(); ++i) {
    if (hits[i] == 0) continue;
    const double height = std::max(2.0, kHitsHeight * hits[i] / most);
    absl::StrAppend(
        &svg, "<g><title>", Count(hits[i], "hit"), "</title>",
        Box("hit", i * step, top + kHitsHeight - height, step - 1, height),
        "</g>\n");
  }
  return svg;
}

// The ticks are 1, 2 or 5 times a power of ten apart.
std::string DrawAxis(uint64_t length, double bottom) {
  uint64_t step = 1;
  for (int i = 0; step * 10 < length; ++i)
    step = i % 3 == 1 ? step / 2 * 5 : step * 2;
  std::string svg;
  for (uint64_t time = 0; time <= length; time += step) {
    const double x = kWidth * time / length;
    absl::StrAppend(
        &svg, Box("grid", x, 0, 0.6, bottom + 4),
        Text("middle", x, bottom + 18, absl::StrFormat("%g s", time / 1e6)));
  }
  return svg;
}

std::string DrawLegend(const Timeline& timeline) {
  std::set<std::string_view> seen;
  std::set<WorkKind> kinds;
  for (const Timeline::Compile& compile : timeline.compiles) {
    kinds.insert(WorkKindOf(compile.event));
    for (const auto& [name, span] : compile.stages) seen.insert(name);
  }
  std::string html = "<p class=\"legend\">";
  const auto add = [&](std::string_view style, std::string_view words) {
    absl::StrAppend(&html, "<span><i class=\"", style, "\"></i>", words,
                    "</span> ");
  };
  for (const std::string_view stage : kStages) {
    if (seen.contains(stage)) add(stage, stage);
  }
  for (const auto& [kind, name] : kCountedKinds) {
    if (kinds.contains(kind)) add(name, WordsFor(kind).plural);
  }
  add("failed", "failed");
  add("hit", "hits and joins");
  return html + "</p>\n";
}

}  // namespace

std::string HtmlEscaped(std::string_view text) {
  return absl::StrReplaceAll(
      text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string DrawTimeline(const Timeline& timeline) {
  const int rows = std::max(timeline.rows, 1);
  const double pitch = std::clamp(400.0 / rows, 3.0, 26.0);
  const double hits_top = rows * pitch + 8;
  const double bottom = hits_top + kHitsHeight;
  const double scale = kWidth / timeline.length;
  std::string svg = absl::StrFormat(
      R"(<svg class="timeline" role="img" aria-label="Timeline" viewBox="%g -4 %g %g">)",
      -kLabelWidth, kWidth + kLabelWidth + 30, bottom + 28);
  absl::StrAppend(&svg, DrawAxis(timeline.length, bottom),
                  Text("end", -8, 16, "misses"));
  for (const Timeline::Compile& compile : timeline.compiles) {
    svg += DrawCompile(compile, compile.span.start * scale, compile.row * pitch,
                       scale, pitch * 0.85);
  }
  return absl::StrCat(svg, DrawHits(timeline, hits_top), "</svg>\n",
                      DrawLegend(timeline));
}

std::string DrawBar(const std::vector<BarPart>& parts, uint64_t longest) {
  constexpr double kBarWidth = 150;
  const double scale = kBarWidth / std::max<uint64_t>(longest, 1);
  std::string svg =
      absl::StrCat("<svg width=\"", kBarWidth, "\" height=\"12\">");
  double x = 0;
  for (const auto& [name, length] : parts) {
    const bool is_kind = std::ranges::any_of(
        kCountedKinds,
        [&](const NamedKind& kind) { return name == kind.name; });
    absl::StrAppend(
        &svg, "<g><title>", HtmlEscaped(name), ": ", TimeSpan(length),
        "</title>",
        Box(is_kind ? name : ClassOf(name), x, 0, length * scale, 12), "</g>");
    x += length * scale;
  }
  return svg + "</svg>";
}

std::string DrawTimeSpent(const TimeByActivity& spent) {
  constexpr std::string_view kStyles[] = {"front", "kernel", "build", "tuning",
                                          "graph"};
  static_assert(std::size(kStyles) == kActivities.size());
  const double scale =
      kWidth / std::max<int64_t>(std::reduce(spent.begin(), spent.end()), 1);
  std::string svg = absl::StrFormat(
      R"(<svg class="timeline" role="img" aria-label="Time spent" viewBox="0 0 %g 20">)",
      kWidth);
  std::string legend = "<p class=\"legend\">";
  double x = 0;
  for (size_t i = 0; i < spent.size(); ++i) {
    if (spent[i] == 0) continue;
    svg += Box(kStyles[i], x, 0, spent[i] * scale, 20);
    x += spent[i] * scale;
    absl::StrAppend(&legend, "<span><i class=\"", kStyles[i], "\"></i>",
                    kActivities[i], " ", TimeSpan(spent[i]), "</span> ");
  }
  return absl::StrCat(svg, "</svg>\n", legend, "</p>\n");
}

}  // namespace cubind::admin
