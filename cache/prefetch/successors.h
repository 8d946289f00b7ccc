// A successor list names the entries that a node needed after a certain one,
// its anchor. It is stored on the shared tier, as an entry with one part that
// has a line "KEY BYTES" for each successor, in the order of their use.
#ifndef CUBIND_CACHE_PREFETCH_SUCCESSORS_H_
#define CUBIND_CACHE_PREFETCH_SUCCESSORS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "cache/entry.h"

namespace cubind {

inline constexpr size_t kMaxSuccessors = 256;

struct Successor {
  CacheKey key;
  uint64_t bytes = 0;

  bool operator==(const Successor&) const = default;
};

using Successors = std::vector<Successor>;

// Where the anchor's list is stored.
CacheKey SuccessorsKey(const CacheKey& anchor);

Entry EncodeSuccessors(const Successors& successors);

// Stops at a malformed line, or after kMaxSuccessors.
Successors DecodeSuccessors(const Entry& entry);

bool IsSuccessorList(const Entry& entry);

}  // namespace cubind

#endif  // CUBIND_CACHE_PREFETCH_SUCCESSORS_H_
