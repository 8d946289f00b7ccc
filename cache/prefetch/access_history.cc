#include "cache/prefetch/access_history.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace cubind {
namespace {

// More than one, since a job's first entries may be particular to its machine.
constexpr size_t kAnchorsAfterPause = 8;
constexpr int kEntriesPerAnchor = 16;
// Fewer are not worth an upload.
constexpr size_t kMinNewSuccessors = 8;
// What is needed after so long a pause belongs to another job.
constexpr absl::Duration kPauseBetweenJobs = absl::Minutes(10);

}  // namespace

bool AccessHistory::Add(const Successor& entry, absl::Duration now) {
  const absl::Duration pause = now - std::exchange(last_added_, now);
  if (pause >= kPause) added_since_pause_ = 0;
  if (pause >= kPauseBetweenJobs) open_.clear();

  for (OpenList& list : open_) list.observed.push_back(entry);
  has_unconsidered_entries_ = true;
  if (!open_.empty() && open_.front().observed.size() == kMaxSuccessors) {
    ConsiderStoring(open_.front());
    open_.pop_front();
  }
  const bool is_anchor = ++added_since_pause_ <= kAnchorsAfterPause ||
                         entry.key.back() % kEntriesPerAnchor == 0;
  if (is_anchor) open_.push_back({entry.key});
  return is_anchor;
}

void AccessHistory::NoteStored(const CacheKey& anchor, Successors stored) {
  const auto list = std::ranges::find(open_, anchor, &OpenList::anchor);
  if (list != open_.end()) list->stored = std::move(stored);
}

std::vector<AccessHistory::Update> AccessHistory::TakeUpdates(
    absl::Duration now) {
  if (now - last_added_ >= kPause &&
      std::exchange(has_unconsidered_entries_, false)) {
    for (OpenList& list : open_) ConsiderStoring(list);
  }
  return std::exchange(updates_, {});
}

void AccessHistory::ConsiderStoring(OpenList& list) {
  // The stored successors stay, behind the observed ones. This node may have
  // had some of them already, and two jobs may begin in the same way.
  Successors merged;
  absl::flat_hash_set<CacheKey> keys;
  for (const Successors* part : {&list.observed, &list.stored}) {
    for (const Successor& each : *part) {
      if (keys.insert(each.key).second) merged.push_back(each);
    }
  }
  if (merged.size() < list.stored.size() + kMinNewSuccessors) return;
  merged.resize(std::min(merged.size(), kMaxSuccessors));
  list.stored = merged;
  updates_.push_back({list.anchor, std::move(merged)});
}

}  // namespace cubind
