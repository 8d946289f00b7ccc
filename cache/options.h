#ifndef CUBIND_CACHE_OPTIONS_H_
#define CUBIND_CACHE_OPTIONS_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "cache/eviction/usage.h"

namespace cubind {

class FileSystem;
class SharedTier;

// Receives an error that the cache has worked around. Called on any thread.
using ErrorSink = std::function<void(const absl::Status&)>;

struct CacheOptions {
  // Holds the entries, and may be shared between machines. Created on demand.
  std::filesystem::path directory;

  // The daemon's private folder, on this machine. The cache writes nothing
  // there.
  std::filesystem::path state_directory;

  // Other caches, which are read after `directory` and never written.
  std::vector<std::filesystem::path> seeds;

  // Null for none. Not owned.
  SharedTier* shared = nullptr;
  // Whether to fetch from it the entries that are likely to be asked for next.
  bool prefetches = false;

  // The caps on the entry files' total size, and on their number.
  uint64_t max_bytes = uint64_t{10} << 30;
  uint64_t max_entries = 1'000'000;

  // The cap on the entries kept in memory.
  uint64_t memory_bytes = uint64_t{32} << 20;

  // How long a lease's holder may go without a heartbeat before another daemon
  // takes over. A live holder sends ten in that time.
  absl::Duration lease_timeout = absl::Seconds(10);

  // Called with every error that `CacheStats::errors` counts.
  ErrorSink on_error = [](const absl::Status&) {};

  // Null selects the real one. Not owned.
  FileSystem* file_system = nullptr;

  Usage cap() const { return {max_entries, max_bytes}; }
};

}  // namespace cubind

#endif  // CUBIND_CACHE_OPTIONS_H_
