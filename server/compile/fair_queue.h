#ifndef CUBIND_SERVER_COMPILE_FAIR_QUEUE_H_
#define CUBIND_SERVER_COMPILE_FAIR_QUEUE_H_

#include <algorithm>
#include <cstdint>
#include <map>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"

namespace cubind {

struct Requester {
  std::string identity;
  std::string process;
};

// A bounded queue that serves identities round-robin, and within an identity
// its processes. So an identity gets no larger share by starting more
// processes. It does not own its items. Operations take linear time. Not
// thread-safe.
template <typename Item>
class FairQueue {
 public:
  explicit FairQueue(uint64_t weight)
      : free_capacity_(static_cast<int64_t>(weight)) {}

  // May exceed the capacity: the caller must then remove each Overflow item.
  void Add(Item* item, const Requester& requester, int64_t weight) {
    const Slot& slot = slots_.emplace_back(Slot{
        item, weight, UsageOf(identities_, requester.identity),
        UsageOf(processes_, requester.identity + '\n' + requester.process)});
    AddWeight(slot, weight);
  }

  void Remove(Item* item) {
    const auto slot = std::ranges::find(slots_, item, &Slot::item);
    AddWeight(*slot, -slot->weight);
    if (slot->identity->second.weight == 0) identities_.erase(slot->identity);
    if (slot->process->second.weight == 0) processes_.erase(slot->process);
    slots_.erase(slot);
  }

  // Picks the oldest ready item of the requester that was served least
  // recently, or null. The item stays queued, and its requester counts as
  // served.
  Item* Next(absl::FunctionRef<bool(const Item&)> is_ready) {
    Item* next = Peek(is_ready);
    if (next) NoteServed(next);
    return next;
  }

  // The two halves of Next.
  Item* Peek(absl::FunctionRef<bool(const Item&)> is_ready) const {
    const Slot* next = nullptr;
    for (const Slot& slot : slots_) {
      if ((!next || LastServed(slot) < LastServed(*next)) &&
          is_ready(*slot.item)) {
        next = &slot;
      }
    }
    return next ? next->item : nullptr;
  }

  void NoteServed(Item* item) {
    const auto slot = std::ranges::find(slots_, item, &Slot::item);
    slot->identity->second.last_served = slot->process->second.last_served =
        ++serve_count_;
  }

  // If the queue is over its capacity, the item to reject: the newest of the
  // requester with the most weight. Otherwise null. A lone item always fits.
  Item* Overflow() const {
    if (free_capacity_ >= 0 || slots_.size() == 1) return nullptr;
    return std::ranges::max(slots_ | std::views::reverse, {}, Weights).item;
  }

  // A copy, oldest first.
  std::vector<Item*> Items() const {
    std::vector<Item*> items(slots_.size());
    std::ranges::transform(slots_, items.begin(), &Slot::item);
    return items;
  }

  size_t size() const { return slots_.size(); }

 private:
  struct Usage {
    uint64_t last_served;
    int64_t weight = 0;
  };
  using Usages = std::map<std::string, Usage>;

  struct Slot {
    Item* item;
    int64_t weight;
    Usages::iterator identity;
    Usages::iterator process;
  };

  // A new requester counts as just served. If it went first, clients that send
  // one request at a time could starve the others.
  Usages::iterator UsageOf(Usages& usages, const std::string& name) {
    return usages.try_emplace(name, Usage{serve_count_}).first;
  }

  void AddWeight(const Slot& slot, int64_t weight) {
    slot.identity->second.weight += weight;
    slot.process->second.weight += weight;
    free_capacity_ -= weight;
  }

  static std::pair<uint64_t, uint64_t> LastServed(const Slot& slot) {
    return {slot.identity->second.last_served,
            slot.process->second.last_served};
  }
  static std::pair<int64_t, int64_t> Weights(const Slot& slot) {
    return {slot.identity->second.weight, slot.process->second.weight};
  }

  int64_t free_capacity_;
  uint64_t serve_count_ = 0;
  Usages identities_;
  Usages processes_;
  std::vector<Slot> slots_;  // Oldest first.
};

}  // namespace cubind

#endif  // CUBIND_SERVER_COMPILE_FAIR_QUEUE_H_
