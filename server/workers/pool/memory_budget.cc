#include "server/workers/pool/memory_budget.h"

#include <algorithm>
#include <numeric>

#include "absl/time/time.h"

namespace cubind {
namespace {

constexpr absl::Duration kCancellationInterval = absl::Milliseconds(25);

}  // namespace

MemoryBudget::Reservation::Reservation(MemoryBudget& budget) : budget_(budget) {
  MutexLock lock(budget_.mutex_);
  size_ = budget_.sizes_.insert(budget_.sizes_.end(), 0);
}

MemoryBudget::Reservation::~Reservation() {
  MutexLock lock(budget_.mutex_);
  budget_.sizes_.erase(size_);
  budget_.reservation_ended_.NotifyAll();
}

bool MemoryBudget::Reservation::Resize(uint64_t bytes) {
  MutexLock lock(budget_.mutex_);
  *size_ = bytes;
  uint64_t room = budget_.LeftByBuilds();
  for (auto older = budget_.sizes_.begin(); older != size_; ++older) {
    // An older reservation that does not fit is about to be emptied.
    if (*older <= room) room -= *older;
  }
  return bytes <= room || size_ == budget_.sizes_.begin();
}

absl::Status MemoryBudget::Reservation::WaitUntilOldest(
    const std::atomic<bool>& cancelled) {
  MutexLock lock(budget_.mutex_);
  *size_ = 0;
  while (size_ != budget_.sizes_.begin()) {
    if (cancelled) return absl::CancelledError("nobody waits for the kernel");
    budget_.reservation_ended_.Wait(budget_.mutex_, kCancellationInterval);
  }
  return absl::OkStatus();
}

uint64_t MemoryBudget::Reserved() const {
  MutexLock lock(mutex_);
  return std::reduce(sizes_.begin(), sizes_.end());
}

uint64_t MemoryBudget::Unused() const {
  const uint64_t room = LeftByBuilds();
  return room - std::min(room, Reserved());
}

uint64_t MemoryBudget::LeftByBuilds() const {
  return bytes_ - std::min(bytes_, used_by_builds_.load());
}

}  // namespace cubind
