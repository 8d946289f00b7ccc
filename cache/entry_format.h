// The bytes of a stored entry. docs/cache.md gives the grammar.
#ifndef CUBIND_CACHE_ENTRY_FORMAT_H_
#define CUBIND_CACHE_ENTRY_FORMAT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "cache/entry.h"

namespace cubind {

// Also names the folder of the entries, so that two formats never meet.
inline constexpr uint32_t kFormatVersion = 1;

// The limit on an entry's parts before compression, with names and lengths.
inline constexpr size_t kMaxPayloadBytes = size_t{1} << 30;

// No encoded entry is longer, since zstd adds less than 1% to what it cannot
// compress.
inline constexpr size_t kMaxEncodedBytes = kMaxPayloadBytes / 100 * 101;

// Fails with ResourceExhausted past kMaxPayloadBytes.
absl::StatusOr<std::string> EncodeEntry(const CacheKey& key,
                                        const Entry& entry);

// Fails with DataLoss unless `bytes` are an intact entry for this very key.
absl::StatusOr<Entry> DecodeEntry(const CacheKey& key, std::string_view bytes);

}  // namespace cubind

#endif  // CUBIND_CACHE_ENTRY_FORMAT_H_
