#include "server/diagnostics/journal/explain.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace cubind {
namespace {

constexpr auto npos = std::string_view::npos;

struct Line {
  size_t number;
  std::string text;
};
using Lines = std::vector<Line>;

// The result is only displayed, so it does no harm that a parenthesis in a file
// name can confuse this.
std::string WithoutLocations(std::string_view line) {
  if (line.starts_with("#loc")) return "";
  std::string kept;
  for (size_t at; (at = line.find(" loc(")) != npos;) {
    kept += line.substr(0, at);
    line.remove_prefix(at + 5);
    for (int depth = 1; depth > 0 && !line.empty(); line.remove_prefix(1)) {
      depth += (line.front() == '(') - (line.front() == ')');
    }
  }
  return kept.append(line);
}

Lines LinesOf(std::string_view ir, bool with_locations) {
  Lines lines;
  size_t number = 0;
  for (std::string_view line : absl::StrSplit(ir, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    std::string text =
        with_locations ? std::string(line) : WithoutLocations(line);
    if (!text.empty()) lines.push_back({number, std::move(text)});
  }
  return lines;
}

size_t CountUnmatched(const Lines& before, const Lines& after) {
  absl::flat_hash_map<std::string_view, int> surplus;
  for (const Line& line : before) ++surplus[line.text];
  for (const Line& line : after) --surplus[line.text];
  size_t count = 0;
  for (const auto& [text, times] : surplus) count += std::abs(times);
  return count;
}

// Cuts the line down to the part near `column`, since a signature can be
// thousands of columns long.
std::string Around(std::string_view line, size_t column) {
  constexpr size_t kBefore = 50;
  constexpr size_t kWidth = 110;
  const size_t start =
      line.size() <= kWidth ? 0 : column - std::min(column, kBefore);
  return absl::StrCat(start > 0 ? "..." : "",
                      AsUtf8(line.substr(start, kWidth)),
                      start + kWidth < line.size() ? "..." : "");
}

// Returns whether the two differ.
bool ShowFirstMismatch(const Lines& before, const Lines& after,
                       std::string_view remark, v1::Difference& shown) {
  const auto [old_line, new_line] =
      std::ranges::mismatch(before, after, {}, &Line::text, &Line::text);
  if (old_line == before.end() && new_line == after.end()) return false;
  const std::string old_text = old_line == before.end() ? "" : old_line->text;
  const std::string new_text = new_line == after.end() ? "" : new_line->text;
  const size_t column =
      std::ranges::mismatch(old_text, new_text).in1 - old_text.begin();
  const size_t number = (new_line == after.end() ? old_line : new_line)->number;
  shown.set_what(absl::StrCat("IR line ", number, remark));
  shown.set_before(Around(old_text, column));
  shown.set_after(Around(new_text, column));
  return true;
}

// Returns how many lines differ. `shown` keeps the IR's digests if the texts
// differ only in spaces, or only after the point where they were truncated.
size_t ShowIr(std::string_view before, std::string_view after,
              v1::Difference& shown) {
  const Lines old_code = LinesOf(before, /*with_locations=*/false);
  const Lines new_code = LinesOf(after, /*with_locations=*/false);
  const size_t lines = CountUnmatched(old_code, new_code);
  if (!ShowFirstMismatch(old_code, new_code, lines > 2 ? ", and more" : "",
                         shown)) {
    ShowFirstMismatch(LinesOf(before, true), LinesOf(after, true),
                      " (only source locations differ)", shown);
  }
  return lines;
}

using KeyRecord = JournalDatabase::KeyRecord;

constexpr uint32_t kMaxMisses = 1000;
// This is more than the number of a kernel's autotuning candidates.
constexpr int64_t kMaxEarlierRequests = 500;
// All inputs are loaded for only this many of the requests with the fewest
// known differences.
constexpr size_t kMaxIrComparisons = 16;

size_t CountDifferentFacts(const v1::Makeup& before, const v1::Makeup& after) {
  size_t count = before.facts_size();
  for (const auto& [name, value] : after.facts()) {
    const auto old = before.facts().find(name);
    if (old == before.facts().end()) {
      ++count;
    } else if (old->second == value) {
      --count;
    }
  }
  return count;
}

void KeepNearest(const KeyRecord& miss, std::vector<KeyRecord>& earlier) {
  const auto distance = [&](const KeyRecord& each) {
    return CountDifferentFacts(each.key_inputs, miss.key_inputs);
  };
  if (earlier.empty()) return;
  const size_t least =
      distance(*std::ranges::min_element(earlier, {}, distance));
  std::erase_if(earlier,
                [&](const auto& each) { return distance(each) > least; });
  if (earlier.size() > kMaxIrComparisons) earlier.resize(kMaxIrComparisons);
}

// The records must have all their inputs. Of two equals, the first is chosen.
void SetNearest(const KeyRecord& miss, std::vector<KeyRecord> earlier,
                v1::Explanation& explanation) {
  const bool has_ir = miss.event.kind() == v1::WORK_KIND_UNSPECIFIED;
  const auto distance = [&](const Differences& differences) {
    return has_ir ? differences.lines : differences.list.size();
  };
  std::optional<Differences> least;
  for (KeyRecord& each : earlier) {
    Differences differences = Compare(each.key_inputs, miss.key_inputs);
    if (least && distance(*least) <= distance(differences)) continue;
    // An entry of the first release has no inputs.
    if (has_ir && each.key_inputs.facts().empty()) differences.list.clear();
    least = std::move(differences);
    *explanation.mutable_nearest() = std::move(each.event);
  }
  if (least) {
    explanation.mutable_differences()->Add(least->list.begin(),
                                           least->list.end());
  }
}

absl::StatusOr<v1::Explanation> CompareWithJournal(JournalDatabase& database,
                                                   const IdentityFilter& filter,
                                                   KeyRecord& miss) {
  ASSIGN_OR_RETURN(
      std::vector<KeyRecord> earlier,
      database.EarlierWithSameName(filter, miss, kMaxEarlierRequests));
  const bool is_call = miss.event.kind() == v1::WORK_KIND_UNSPECIFIED;
  // A client may not know all the inputs of work that it could not store.
  std::erase_if(earlier, [&](const KeyRecord& each) {
    return each.event.kind() != miss.event.kind() ||
           (!is_call &&
            (each.event.has_failure() || !each.event.not_stored().empty()));
  });
  KeepNearest(miss, earlier);
  RETURN_IF_ERROR(database.LoadAllInputs(miss));
  for (KeyRecord& each : earlier) RETURN_IF_ERROR(database.LoadAllInputs(each));
  v1::Explanation explanation;
  SetNearest(miss, std::move(earlier), explanation);
  return explanation;
}

// Prefers the job's own terms to the daemon's, if they show a difference.
absl::StatusOr<v1::Explanation> Explain(JournalDatabase& database,
                                        const IdentityFilter& filter,
                                        KeyRecord& miss) {
  ASSIGN_OR_RETURN(v1::Explanation explanation,
                   CompareWithJournal(database, filter, miss));
  ASSIGN_OR_RETURN(std::optional<KeyRecord> reported,
                   database.AsTheJobSawIt(miss));
  if (reported && explanation.nearest().key() != miss.event.key()) {
    ASSIGN_OR_RETURN(v1::Explanation jobs,
                     CompareWithJournal(database, filter, *reported));
    if (!jobs.differences().empty()) explanation = std::move(jobs);
  }
  *explanation.mutable_miss() = miss.event;
  return explanation;
}

// `misses` are in the order of the explanations.
absl::Status CompareWithStoredKernels(JournalDatabase& database,
                                      const FindStoredKernels& find_stored,
                                      const std::vector<KeyRecord>& misses,
                                      v1::ExplainResponse& response) {
  const auto needs_it = [](const v1::Explanation& each) {
    return !each.has_nearest() && !each.miss().name().empty() &&
           each.miss().kind() == v1::WORK_KIND_UNSPECIFIED;
  };
  std::set<std::string> names;
  for (const v1::Explanation& each : response.explanations()) {
    if (needs_it(each)) names.insert(each.miss().name());
  }
  if (names.empty()) return absl::OkStatus();
  std::map<std::string, std::vector<KeyRecord>> by_name;
  for (KeyRecord& stored : find_stored(names)) {
    // If this daemon compiled it, that was after the miss.
    ASSIGN_OR_RETURN(const bool is_later, database.HasMiss(stored.event.key()));
    if (!is_later) by_name[stored.event.name()].push_back(std::move(stored));
  }
  for (int i = 0; i < response.explanations_size(); ++i) {
    if (!needs_it(response.explanations(i))) continue;
    std::vector<KeyRecord> earlier = by_name[misses[i].event.name()];
    KeepNearest(misses[i], earlier);
    SetNearest(misses[i], std::move(earlier),
               *response.mutable_explanations(i));
  }
  return absl::OkStatus();
}

}  // namespace

Differences Compare(const v1::Makeup& before, const v1::Makeup& after) {
  std::map<std::string, v1::Difference> facts;
  for (const auto& [name, value] : before.facts())
    facts[name].set_before(value);
  for (const auto& [name, value] : after.facts()) facts[name].set_after(value);

  Differences differences;
  for (auto& [name, fact] : facts) {
    if (fact.before() == fact.after()) continue;
    fact.set_what(name);
    if (name == "IR") differences.lines = ShowIr(before.ir(), after.ir(), fact);
    differences.list.push_back(std::move(fact));
  }
  return differences;
}

absl::StatusOr<v1::ExplainResponse> ExplainMisses(
    JournalDatabase& database, const IdentityFilter& filter,
    const v1::ExplainRequest& request, const FindStoredKernels& find_stored) {
  ASSIGN_OR_RETURN(std::vector<KeyRecord> misses,
                   database.Misses(filter, request.kernel(),
                                   std::min(request.limit(), kMaxMisses)));
  v1::ExplainResponse response;
  std::ranges::reverse(misses);
  for (KeyRecord& miss : misses) {
    ASSIGN_OR_RETURN(*response.add_explanations(),
                     Explain(database, filter, miss));
  }
  if (find_stored) {
    RETURN_IF_ERROR(
        CompareWithStoredKernels(database, find_stored, misses, response));
  }
  return response;
}

}  // namespace cubind
