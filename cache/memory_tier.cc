#include "cache/memory_tier.h"

namespace cubind {

uint64_t MemoryTier::Charge(const Entry& entry) {
  constexpr uint64_t kEntryOverhead = 256;
  constexpr uint64_t kPartOverhead = 128;
  uint64_t bytes = kEntryOverhead;
  for (const auto& [name, value] : entry.parts) {
    bytes += kPartOverhead + name.size() + value.size();
  }
  return bytes;
}

absl::StatusOr<EntryPtr> MemoryTier::Get(const CacheKey& key) {
  MutexLock lock(mutex_);
  return Use(key);
}

absl::StatusOr<EntryPtr> MemoryTier::Put(const CacheKey& key, EntryPtr entry) {
  const uint64_t charge = Charge(*entry);
  MutexLock lock(mutex_);
  if (EntryPtr first = Use(key)) return first;
  if (charge > max_bytes_) return entry;
  while (bytes_ + charge > max_bytes_) {
    const Slot& oldest = newest_first_.back();
    bytes_ -= Charge(*oldest.entry);
    slots_.erase(oldest.key);
    newest_first_.pop_back();
  }
  bytes_ += charge;
  newest_first_.push_front({key, entry});
  slots_.emplace(key, newest_first_.begin());
  return entry;
}

void MemoryTier::Clear() {
  MutexLock lock(mutex_);
  slots_.clear();
  newest_first_.clear();
  bytes_ = 0;
}

EntryPtr MemoryTier::Use(const CacheKey& key) {
  const auto found = slots_.find(key);
  if (found == slots_.end()) return nullptr;
  newest_first_.splice(newest_first_.begin(), newest_first_, found->second);
  return found->second->entry;
}

}  // namespace cubind
