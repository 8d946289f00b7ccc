#ifndef CUBIND_CACHE_EVICTION_EVICTOR_H_
#define CUBIND_CACHE_EVICTION_EVICTOR_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "cache/directory/directory.h"
#include "cache/directory/file_clock.h"
#include "cache/eviction/shard_counters.h"
#include "cache/lease/lease_issuer.h"
#include "cache/options.h"

namespace cubind {

// What this daemon has lately done with an entry. The default is a hit.
struct Use {
  bool stored = false;
  // The file that was there at first, if this daemon removed or replaced it.
  Usage removed;
};
using Uses = absl::flat_hash_map<CacheKey, Use>;

// Keeps a directory under its cap, together with the other daemons on it. Each
// adds what it stores to the shared ShardCounters, under a lease. While the
// total is over the cap, it evicts the least recently used entries of one
// sample after another. Invariants:
//
// - A step lists one sample, as much again of the shards with the most bytes,
//   and shards of a few entries. Progress is kept in the directory, so any
//   daemon can continue the work.
// - A sample is counted before anything is evicted from it, and nothing is
//   evicted while the total is an estimate. So a wrong counter costs listings,
//   not the cache's contents.
// - An entry's last use is its file's modification time. A hit refreshes a time
//   from before the directory's epoch, which is renewed with each tenth of the
//   cap that is stored. So a hot entry never looks old.
// - A daemon that only reads, in a directory that fits, writes no counters.
//
// It reports errors and carries on. For one thread at a time.
class Evictor {
 public:
  enum class Progress { kDone, kMoreToDo, kLeaseIsBusy };

  // A hit also refreshes a modification time that is this old, or in the
  // future.
  static constexpr absl::Duration kTouchInterval = absl::Hours(1);

  // While daemons store, one of them counts a sample this often. A wrong
  // counter is so corrected within a day, even if the cache never fills.
  static constexpr absl::Duration kSampleInterval = absl::Minutes(5);

  Evictor(const CacheOptions& options, Directory directory,
          LeaseIssuer& leases);

  // Refreshes modification times, and notes changes for the next step.
  void Record(const Uses& uses);
  bool has_unreported_changes() const { return !unreported_.empty(); }

  // Reads the counters, adds the noted changes, and evicts from one sample.
  Progress Step();

  // Makes the next step count a sample.
  void RequestSample() { is_sample_due_ = true; }

  // As of the last step.
  Usage total() const { return counters_.Total(); }

 private:
  struct Change {
    Usage added;
    Usage removed;
  };
  struct Sample {
    std::vector<Directory::Listed> entries;
    Usage counted;
    Usage expected;         // By the counters.
    bool is_whole = false;  // It has all shards.
    absl::Status status;
  };
  // The texts of the usage file and the counters file.
  using Texts = std::pair<std::string, std::string>;

  Texts ReadTexts(absl::Status& status) const;
  // Keeps `counters_` if the files have not changed, because it may hold what
  // could not be written, as on a full disk. Returns what is wrong with them.
  absl::Status ReadCounters();
  void ApplyChanges();
  // Adds the shard's entries to `sample`. Nothing if it cannot be listed.
  std::optional<Usage> CountShard(uint8_t shard, Sample& sample);
  Sample CountSample();
  void AddHeavyShards(size_t unsampled, Sample& sample);
  void Evict(Sample sample);

  absl::Time ReadEpoch() const;
  void Report(const absl::Status& status) const;

  const Usage cap_;
  const ErrorSink on_error_;
  const Directory directory_;
  FileClock clock_;
  LeaseIssuer& leases_;

  ShardCounters counters_;
  std::optional<Texts> last_texts_;
  absl::flat_hash_map<uint8_t, Change> unreported_;  // By shard.
  // New files that a listing has counted, perhaps before Record heard of them.
  absl::flat_hash_map<CacheKey, FileInfo> counted_early_;
  bool is_sample_due_ = false;
  // Errors have stopped eviction, until this daemon's next store.
  bool is_stuck_ = false;
  absl::Time next_cleaning_ = absl::InfinitePast();
};

}  // namespace cubind

#endif  // CUBIND_CACHE_EVICTION_EVICTOR_H_
