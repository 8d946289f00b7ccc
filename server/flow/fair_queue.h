#ifndef CUBIND_SERVER_FLOW_FAIR_QUEUE_H_
#define CUBIND_SERVER_FLOW_FAIR_QUEUE_H_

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

// A bounded queue in which identities take turns, and within an identity its
// processes. So nobody gains on another identity by starting more processes.
// It does not own its items. Operations take linear time. Not thread-safe.
template <typename Item>
class FairQueue {
 public:
  explicit FairQueue(uint64_t places)
      : free_places_(static_cast<int64_t>(places)) {}

  // May overfill the queue: see Surplus.
  void Add(Item* item, const Requester& requester, int64_t places) {
    const Slot& slot = slots_.emplace_back(
        Slot{item, places, Join(identities_, requester.identity),
             Join(processes_, requester.identity + '\n' + requester.process)});
    Account(slot, places);
  }

  void Remove(Item* item) {
    const auto slot = std::ranges::find(slots_, item, &Slot::item);
    Account(*slot, -slot->places);
    if (slot->identity->second.places == 0) identities_.erase(slot->identity);
    if (slot->process->second.places == 0) processes_.erase(slot->process);
    slots_.erase(slot);
  }

  // Of the items that are ready, the one whose turn it is, or null. It stays in
  // the queue, and its requester's turn is over.
  Item* TakeTurn(absl::FunctionRef<bool(const Item&)> is_ready) {
    const Slot* next = nullptr;
    for (const Slot& slot : slots_) {
      if ((!next || LastTurns(slot) < LastTurns(*next)) &&
          is_ready(*slot.item)) {
        next = &slot;
      }
    }
    if (!next) return nullptr;
    next->identity->second.last_turn = next->process->second.last_turn =
        ++turn_;
    return next->item;
  }

  // If the queue is overfull, the item to turn away: the newest of whoever has
  // the most. Else null. One item always fits.
  Item* Surplus() const {
    if (free_places_ >= 0 || slots_.size() == 1) return nullptr;
    return std::ranges::max(slots_ | std::views::reverse, {}, Places).item;
  }

  // A copy, oldest first.
  std::vector<Item*> Items() const {
    std::vector<Item*> items(slots_.size());
    std::ranges::transform(slots_, items.begin(), &Slot::item);
    return items;
  }

  size_t size() const { return slots_.size(); }

 private:
  struct Share {
    uint64_t last_turn;
    int64_t places = 0;
  };
  using Shares = std::map<std::string, Share>;

  struct Slot {
    Item* item;
    int64_t places;
    Shares::iterator identity;
    Shares::iterator process;
  };

  // A newcomer joins the end of the round. At its front, clients that send one
  // request at a time could keep the others waiting for ever.
  Shares::iterator Join(Shares& shares, const std::string& name) {
    return shares.try_emplace(name, Share{turn_}).first;
  }

  void Account(const Slot& slot, int64_t places) {
    slot.identity->second.places += places;
    slot.process->second.places += places;
    free_places_ -= places;
  }

  static std::pair<uint64_t, uint64_t> LastTurns(const Slot& slot) {
    return {slot.identity->second.last_turn, slot.process->second.last_turn};
  }
  static std::pair<int64_t, int64_t> Places(const Slot& slot) {
    return {slot.identity->second.places, slot.process->second.places};
  }

  int64_t free_places_;
  uint64_t turn_ = 0;
  Shares identities_;
  Shares processes_;
  std::vector<Slot> slots_;  // Oldest first.
};

}  // namespace cubind

#endif  // CUBIND_SERVER_FLOW_FAIR_QUEUE_H_
