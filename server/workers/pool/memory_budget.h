#ifndef CUBIND_SERVER_WORKERS_POOL_MEMORY_BUDGET_H_
#define CUBIND_SERVER_WORKERS_POOL_MEMORY_BUDGET_H_

#include <atomic>
#include <cstdint>
#include <list>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "base/mutex.h"

namespace cubind {

// Divides an amount of memory among the compiles in progress. Older compiles
// have priority, so the oldest always finishes, and every compile eventually
// becomes the oldest. Thread-safe.
class MemoryBudget {
 public:
  // One compile's part, which is empty at first.
  class Reservation {
   public:
    // `budget` must outlive the reservation.
    explicit Reservation(MemoryBudget& budget);
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

    // Records what the compile holds now. Returns false if that does not fit
    // beside the older reservations; the compile must then free it. The oldest
    // reservation always fits.
    bool Resize(uint64_t bytes);

    // Empties the reservation, and waits until no older one is left.
    absl::Status WaitUntilOldest(const std::atomic<bool>& cancelled);

   private:
    MemoryBudget& budget_;
    std::list<uint64_t>::iterator size_;
  };

  explicit MemoryBudget(uint64_t bytes) : bytes_(bytes) {}

  uint64_t size() const { return bytes_; }

  // The bytes that reservations hold, and those that nothing holds.
  uint64_t Reserved() const;
  uint64_t Unused() const;

  // Records what builds hold now. They have priority over every reservation,
  // since the daemon cannot end a build and run it again.
  void SetUsedByBuilds(uint64_t bytes) { used_by_builds_ = bytes; }

 private:
  uint64_t LeftByBuilds() const;

  const uint64_t bytes_;
  std::atomic<uint64_t> used_by_builds_ = 0;
  mutable Mutex mutex_;
  CondVar reservation_ended_;
  // The size of each reservation, oldest first.
  std::list<uint64_t> sizes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubind

#endif  // CUBIND_SERVER_WORKERS_POOL_MEMORY_BUDGET_H_
