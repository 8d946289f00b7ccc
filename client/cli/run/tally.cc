#include "client/cli/run/tally.h"

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <map>
#include <system_error>
#include <utility>

#include "client/cli/common/messages.h"
#include "client/cli/run/work_summary.h"
#include "client/library/discovery/settings.h"

namespace cubind::cli {
namespace {

namespace fs = std::filesystem;

// The number of events for each text.
using Counts = std::map<std::string, size_t>;

size_t Total(const Counts& counts) {
  size_t total = 0;
  for (const auto& [text, count] : counts) total += count;
  return total;
}

// Such as "C++ wrapper (1), custom operator (2)".
std::string ByCause(const Counts& causes) {
  std::string list;
  for (const auto& [cause, count] : causes) {
    if (!list.empty()) list += ", ";
    list += cause + " (" + std::to_string(count) + ')';
  }
  return list;
}

// The first few texts, such as "a.cu, b.cu and 3 more".
std::string Examples(const Counts& counts) {
  constexpr size_t kMaxExamples = 3;
  std::string list;
  size_t listed = 0;
  for (const auto& [text, count] : counts) {
    if (listed == kMaxExamples)
      return list + " and " + std::to_string(counts.size() - listed) + " more";
    list += (listed++ == 0 ? "" : ", ") + text;
  }
  return list;
}

// Build tools often hide what their commands print, so this repeats strict
// mode's messages.
void SummarizeBuilds(std::map<std::string, Counts>& by_kind,
                     std::vector<std::string>& lines) {
  for (const auto& [error, count] : by_kind["forbidden"])
    lines.push_back(error);
  if (const Counts& units = by_kind["allowed"]; !units.empty()) {
    lines.push_back("warning: strict mode allowed " +
                    Count(Total(units), "build") +
                    ", which --strict=all would not: " + Examples(units));
  }
  if (const Counts& causes = by_kind["unchanged"]; !causes.empty()) {
    lines.push_back(Count(Total(causes), "compiler command") +
                    " ran unchanged: " + ByCause(causes));
  }
  if (const Counts& causes = by_kind["unstored"]; !causes.empty()) {
    lines.push_back(Count(Total(causes), "build") +
                    " not stored: " + ByCause(causes));
  }
}

}  // namespace

Tally::Tally() {
  for (const std::string& place :
       {client::Variable("TMPDIR"), std::string("/tmp"),
        std::string("/dev/shm")}) {
    std::string folder = place + "/cubind-run-XXXXXX";
    if (place.starts_with('/') && mkdtemp(folder.data()) != nullptr) {
      folder_ = folder;
      return;
    }
  }
}

Tally::~Tally() {
  std::error_code ignored;
  if (!folder_.empty()) fs::remove_all(folder_, ignored);
}

Tally::Summary Tally::Summarize(bool was_verified) const {
  if (folder_.empty()) {
    return {{"no summary, since no temporary folder can be made"}};
  }
  std::map<std::string, Counts> by_kind;
  WorkSummary work;
  std::ifstream events(folder_ / "events");
  std::string kind;
  std::string text;
  for (int64_t number = 0;
       (events >> kind >> number).ignore() && std::getline(events, text);) {
    if (kind == "work") {
      work.Add(number, text);
    } else {
      ++by_kind[kind][text];
    }
  }

  Summary summary;
  if (const Counts& causes = by_kind["unshared"]; !causes.empty()) {
    summary.lines.push_back(Count(Total(causes), "graph") +
                            " not shared: " + ByCause(causes));
  }
  if (const Counts& causes = by_kind["unrecorded"]; !causes.empty()) {
    summary.lines.push_back("the front end cannot be skipped for " +
                            Count(Total(causes), "kernel") + ": " +
                            ByCause(causes));
  }
  SummarizeBuilds(by_kind, summary.lines);
  const Counts& differences = by_kind["differs"];
  summary.has_failure = !differences.empty() || !by_kind["forbidden"].empty();
  for (const auto& [what, count] : differences) {
    summary.lines.push_back("difference: " + what);
  }
  if (was_verified) {
    summary.lines.push_back(
        Count(Total(by_kind["verified"]) + Total(differences),
              "stored result") +
        " verified, " + Count(Total(differences), "difference"));
  }

  for (std::string& line : work.Lines())
    summary.lines.push_back(std::move(line));
  return summary;
}

}  // namespace cubind::cli
