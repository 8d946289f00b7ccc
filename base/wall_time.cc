#include "base/wall_time.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <optional>
#include <unordered_set>
#include <utility>
#include <vector>

namespace cubind {
namespace {

using Spans = std::vector<const WorkSpan*>;
using Interval = std::pair<int64_t, int64_t>;

// The moments that any of some intervals cover.
class Coverage {
 public:
  explicit Coverage(std::vector<Interval> intervals) {
    std::ranges::sort(intervals);
    for (const auto& [start, end] : intervals) {
      if (pieces_.empty() || start >= pieces_.back().second) {
        pieces_.emplace_back(start, end);
      } else {
        pieces_.back().second = std::max(pieces_.back().second, end);
      }
    }
  }

  template <typename Predicate>
  static Coverage Of(const Spans& spans, Predicate is_wanted) {
    std::vector<Interval> intervals;
    for (const WorkSpan* span : spans) {
      if (is_wanted(*span)) intervals.emplace_back(span->began, span->ended());
    }
    return Coverage(std::move(intervals));
  }

  static Coverage Of(const Spans& spans) {
    return Of(spans, [](const WorkSpan&) { return true; });
  }

  // The index of the unbroken piece that has the span's middle.
  std::optional<size_t> Find(const WorkSpan& span) const {
    const int64_t middle = span.began + span.duration / 2;
    const auto next =
        std::ranges::upper_bound(pieces_, middle, {}, &Interval::first);
    if (next == pieces_.begin() || (next - 1)->second < middle)
      return std::nullopt;
    return next - 1 - pieces_.begin();
  }

  int64_t Length() const {
    int64_t length = 0;
    for (const auto& [start, end] : pieces_) length += end - start;
    return length;
  }

 private:
  std::vector<Interval> pieces_;
};

bool ContainsOtherWork(const WorkSpan& span) {
  return span.kind == WorkKind::kGraph || span.kind == WorkKind::kTrace ||
         span.kind == WorkKind::kTuning;
}

unsigned MostAtOnce(const Spans& spans) {
  std::vector<std::pair<int64_t, int>> changes;
  for (const WorkSpan* span : spans) {
    changes.emplace_back(span->began, 1);
    changes.emplace_back(span->ended(), -1);
  }
  std::ranges::sort(changes);
  int now = 0;
  int most = 1;
  for (const auto& [time, change] : changes)
    most = std::max(most, now += change);
  return most;
}

// For hits whose work would have run side by side, `width` pieces at a time.
ByKind<int64_t> SavedTogether(const Spans& hits, unsigned width) {
  std::map<uint64_t, int64_t> serial_by_process;
  ByKind<int64_t> costs;
  int64_t serial = 0;
  int64_t parallel = 0;
  int64_t longest = 0;
  for (const WorkSpan* hit : hits) {
    serial =
        std::max(serial, serial_by_process[hit->process] += hit->serial_cost);
    parallel += hit->parallel_cost;
    longest = std::max(longest, hit->parallel_cost);
    costs[hit->kind] += hit->serial_cost + hit->parallel_cost;
  }
  const int64_t cold = serial + std::max(longest, parallel / width);
  const int64_t saved = cold - Coverage::Of(hits).Length();
  if (saved <= 0) return {};
  const double share =
      static_cast<double>(saved) / static_cast<double>(costs.Sum());
  for (const auto& [kind, name] : kCountedKinds)
    costs[kind] = std::llround(static_cast<double>(costs[kind]) * share);
  return costs;
}

// The hits that an empty cache would have turned into work of their own. `made`
// has the keys that the job made itself.
Spans HitsThatSave(Spans spans, const std::unordered_set<uint64_t>& made) {
  std::erase_if(spans, [](const WorkSpan* span) {
    return span->outcome != WorkSpan::kHit;
  });
  const Coverage around_kernels = Coverage::Of(spans, ContainsOtherWork);
  const Coverage around_graphs = Coverage::Of(spans, [](const WorkSpan& span) {
    return span.kind == WorkKind::kTrace;
  });
  // Processes that ask for the same keys in turn then leave one chain of hits,
  // in which no two overlap.
  std::ranges::stable_sort(spans, {}, &WorkSpan::ended);
  std::unordered_set<uint64_t> seen;
  Spans hits;
  for (const WorkSpan* span : spans) {
    const uint64_t key = span->key;
    if (key != 0 && (made.contains(key) || !seen.insert(key).second)) continue;
    // A graph is loaded with its tuning results, but was tuned only when it
    // ran.
    const bool is_in_outer_cost =
        span->kind == WorkKind::kGraph
            ? around_graphs.Find(*span).has_value()
            : !ContainsOtherWork(*span) && around_kernels.Find(*span);
    if (!is_in_outer_cost) hits.push_back(span);
  }
  return hits;
}

ByKind<int64_t> SavedInRank(const Spans& spans,
                            const std::unordered_set<uint64_t>& made,
                            unsigned cores) {
  // A graph or a tuning compiles its kernels in parallel. Their hits may be too
  // short to overlap.
  const Coverage batches = Coverage::Of(spans, [](const WorkSpan& span) {
    return span.outcome != WorkSpan::kHit && ContainsOtherWork(span);
  });
  std::map<size_t, Spans> by_batch;
  Spans others;
  for (const WorkSpan* hit : HitsThatSave(spans, made)) {
    const std::optional<size_t> batch =
        hit->kind == WorkKind::kKernel ? batches.Find(*hit) : std::nullopt;
    (batch ? by_batch[*batch] : others).push_back(hit);
  }
  ByKind<int64_t> saved;
  for (const auto& [batch, hits] : by_batch)
    saved += SavedTogether(hits, cores);

  const Coverage overlaps = Coverage::Of(others);
  std::map<size_t, Spans> by_overlap;
  for (const WorkSpan* hit : others) {
    // A tuning result that is read while a graph loads saves time besides.
    if (hit->kind == WorkKind::kTuning) {
      saved += SavedTogether({hit}, 1);
    } else {
      by_overlap[overlaps.Find(*hit).value_or(0)].push_back(hit);
    }
  }
  for (const auto& [overlap, hits] : by_overlap)
    saved += SavedTogether(hits, std::min(cores, MostAtOnce(hits)));
  return saved;
}

// An index into kActivities, for the part of a span after its front end.
size_t ActivityOf(WorkKind kind) {
  switch (kind) {
    case WorkKind::kKernel:
      return 1;
    case WorkKind::kBuild:
    case WorkKind::kLauncher:
      return 2;
    case WorkKind::kTuning:
      return 3;
    default:
      return 4;
  }
}

}  // namespace

ByKind<int64_t> WallTimeSaved(std::span<const WorkSpan> job, unsigned cores) {
  std::unordered_set<uint64_t> made;
  std::map<uint64_t, Spans> by_rank;
  for (const WorkSpan& span : job) {
    if (span.outcome == WorkSpan::kMade) made.insert(span.key);
    by_rank[span.rank].push_back(&span);
  }
  // Ranks run side by side. Other processes mostly run before or after them.
  ByKind<int64_t> total;
  ByKind<int64_t> most;
  for (const auto& [rank, spans] : by_rank) {
    const ByKind<int64_t> saved = SavedInRank(spans, made, std::max(cores, 1U));
    if (rank == 0) {
      total = saved;
    } else if (saved.Sum() > most.Sum()) {
      most = saved;
    }
  }
  return total += most;
}

TimeByActivity WallTimeSpent(std::span<const WorkSpan> job) {
  TimeByActivity spent = {};
  std::vector<Interval> intervals;
  int64_t covered = 0;
  for (size_t activity = 0; activity < spent.size(); ++activity) {
    for (const WorkSpan& span : job) {
      if (activity == 0) {
        intervals.emplace_back(span.began, span.began + span.front_end);
      } else if (activity == ActivityOf(span.kind)) {
        intervals.emplace_back(span.began, span.ended());
      }
    }
    spent[activity] = Coverage(intervals).Length() - covered;
    covered += spent[activity];
  }
  return spent;
}

}  // namespace cubind
