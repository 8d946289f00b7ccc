#ifndef CUBIND_CACHE_REMOTE_OPTIONS_H_
#define CUBIND_CACHE_REMOTE_OPTIONS_H_

#include <algorithm>
#include <functional>
#include <string>

#include "absl/time/time.h"
#include "cache/options.h"
#include "cache/remote/endpoint.h"

namespace cubind::remote {

// The contents of PEM files. Each may be empty.
struct TlsOptions {
  std::string authorities;
  std::string certificate;
  std::string key;
  // A further name that a server's certificate may have.
  std::string server_name;
};

// Paths. The AWS SDK reads its other settings from the environment itself.
struct S3Options {
  // The shared object that s3/module.h describes.
  std::string module;
  // The authorities that may sign a server's certificate are those of the first
  // file, or else the system's, or else those of the second.
  std::string authorities_file;
  std::string bundled_authorities_file;
};

// The default `timeout` of S3 and of a directory, whose calls take longer.
inline constexpr absl::Duration kObjectStoreTimeout = absl::Seconds(1);

// proto/config.proto says what the values mean.
struct Options {
  Endpoint endpoint;
  std::string sentinel_password;
  TlsOptions tls;
  S3Options s3;
  std::string signing_key;
  bool is_read_only = false;
  // For the cache, which puts a PrefetchingTier in front.
  bool prefetches = true;
  absl::Duration timeout = absl::Milliseconds(600);
  absl::Duration entry_lifetime = absl::Hours(30 * 24);
  absl::Duration lease_timeout = absl::Seconds(10);
  // No healthy holder keeps a lease for longer.
  absl::Duration longest_wait = absl::Minutes(10);

  // Called on any thread.
  ErrorSink on_error = [](const absl::Status&) {};
  std::function<void(bool is_bypassed)> on_bypass = [](bool) {};
};

// How often a daemon marks an entry in use as used, and a directory is swept.
inline absl::Duration ExpiryResolution(absl::Duration entry_lifetime) {
  return std::min(entry_lifetime / 8, absl::Hours(24));
}

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_OPTIONS_H_
