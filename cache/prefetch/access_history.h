#ifndef CUBIND_CACHE_PREFETCH_ACCESS_HISTORY_H_
#define CUBIND_CACHE_PREFETCH_ACCESS_HISTORY_H_

#include <deque>
#include <vector>

#include "absl/time/time.h"
#include "cache/entry.h"
#include "cache/prefetch/successors.h"

namespace cubind {

// Turns the entries that a node has needed, in their order, into successor
// lists.
//
// Two nodes must choose the same anchors without talking. So the anchors are
// the first entries after a pause, where a job probably starts, and one in
// sixteen of all entries, chosen by their keys. The second kind lets a job that
// differs from an earlier one in some kernels find the rest all the same.
//
// Times are measured from any fixed moment. Not thread-safe.
class AccessHistory {
 public:
  static constexpr absl::Duration kPause = absl::Seconds(10);

  struct Update {
    CacheKey anchor;
    Successors successors;
  };

  // Returns whether the entry is an anchor.
  bool Add(const Successor& entry, absl::Duration now);

  // Records the list that the shared tier has for a recent anchor.
  void NoteStored(const CacheKey& anchor, Successors stored);

  // Gives the lists that should be stored now: those that are full, and during
  // a pause the others too. It leaves out those that have little to add.
  std::vector<Update> TakeUpdates(absl::Duration now);

  // Whether TakeUpdates will give nothing until the next Add.
  bool is_settled() const {
    return updates_.empty() && !has_unconsidered_entries_;
  }

 private:
  struct OpenList {
    CacheKey anchor;
    Successors observed;
    Successors stored;
  };

  // Queues an update if the list has enough that the stored one lacks.
  void ConsiderStoring(OpenList& list);

  std::deque<OpenList> open_;  // The oldest, and so the fullest, is first.
  std::vector<Update> updates_;
  absl::Duration last_added_ = -absl::InfiniteDuration();
  size_t added_since_pause_ = 0;
  bool has_unconsidered_entries_ = false;
};

}  // namespace cubind

#endif  // CUBIND_CACHE_PREFETCH_ACCESS_HISTORY_H_
