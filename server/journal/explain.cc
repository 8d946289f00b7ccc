#include "server/journal/explain.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "server/journal/differences.h"

namespace cubind {
namespace {

using Sighting = Tables::Sighting;

constexpr uint32_t kMaxMisses = 1000;
// More than a kernel has autotuning candidates.
constexpr int64_t kMaxNamesakes = 500;
// Of those with the fewest differences, so many have their IR compared.
constexpr size_t kMaxFinalists = 16;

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

void KeepFinalists(const Sighting& miss, std::vector<Sighting>& earlier) {
  const auto distance = [&](const Sighting& each) {
    return CountDifferentFacts(each.makeup, miss.makeup);
  };
  if (earlier.empty()) return;
  const size_t least =
      distance(*std::ranges::min_element(earlier, {}, distance));
  std::erase_if(earlier,
                [&](const auto& each) { return distance(each) > least; });
  if (earlier.size() > kMaxFinalists) earlier.resize(kMaxFinalists);
}

absl::StatusOr<v1::Explanation> Explain(Tables& tables, const Viewer& viewer,
                                        Sighting miss) {
  ASSIGN_OR_RETURN(std::vector<Sighting> earlier,
                   tables.EarlierNamesakes(viewer, miss, kMaxNamesakes));
  KeepFinalists(miss, earlier);
  ASSIGN_OR_RETURN(*miss.makeup.mutable_ir(), tables.IrOf(miss));

  v1::Explanation explanation;
  std::optional<Differences> least;
  for (Sighting& each : earlier) {
    ASSIGN_OR_RETURN(*each.makeup.mutable_ir(), tables.IrOf(each));
    Differences differences = Compare(each.makeup, miss.makeup);
    if (least && least->lines <= differences.lines) continue;
    least = std::move(differences);
    *explanation.mutable_nearest() = std::move(each.event);
  }
  if (least) {
    explanation.mutable_differences()->Add(least->list.begin(),
                                           least->list.end());
  }
  *explanation.mutable_miss() = std::move(miss.event);
  return explanation;
}

}  // namespace

absl::StatusOr<v1::ExplainResponse> ExplainMisses(
    Tables& tables, const Viewer& viewer, const v1::ExplainRequest& request) {
  ASSIGN_OR_RETURN(std::vector<Sighting> misses,
                   tables.Misses(viewer, request.kernel(),
                                 std::min(request.limit(), kMaxMisses)));
  v1::ExplainResponse response;
  for (Sighting& miss : misses | std::views::reverse) {
    ASSIGN_OR_RETURN(*response.add_explanations(),
                     Explain(tables, viewer, std::move(miss)));
  }
  return response;
}

}  // namespace cubind
