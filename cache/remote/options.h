#ifndef CUBIND_CACHE_REMOTE_OPTIONS_H_
#define CUBIND_CACHE_REMOTE_OPTIONS_H_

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

// proto/config.proto says what the values mean.
struct Options {
  Endpoint endpoint;
  std::string sentinel_password;
  TlsOptions tls;
  std::string signing_key;
  bool is_read_only = false;
  absl::Duration timeout = absl::Milliseconds(600);
  absl::Duration entry_lifetime = absl::Hours(30 * 24);
  absl::Duration lease_timeout = absl::Seconds(10);
  // No healthy holder keeps a lease for longer.
  absl::Duration longest_wait = absl::Minutes(10);

  // Called on any thread.
  ErrorSink on_error = [](const absl::Status&) {};
  std::function<void(bool is_bypassed)> on_bypass = [](bool) {};
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_OPTIONS_H_
