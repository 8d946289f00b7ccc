// Decides which daemon a client uses. Nothing else in cubind derives a default
// from the environment: the daemon is told.
#ifndef CUBIND_CLIENT_LIBRARY_DISCOVERY_SETTINGS_H_
#define CUBIND_CLIENT_LIBRARY_DISCOVERY_SETTINGS_H_

#include <optional>
#include <string>
#include <string_view>

#include "client/library/discovery/job_label.h"
#include "client/library/support/backoff.h"
#include "client/library/support/status.h"
#include "client/library/transport/address.h"

namespace cubind::client {

// What the program chose. Each member, if set, overrides the environment.
struct Config {
  std::string address;
  std::string cache_dir;
  std::string token;
  std::optional<Milliseconds> ping_timeout;
  bool may_compile_directly = true;
};

struct Settings {
  std::string cache_dir;  // A real path.
  // Holds the socket, the index and the log. It is in a folder of the user's
  // own, and depends only on the user and on `cache_dir`.
  std::string state_dir;
  Address address;
  // The user gave an address, so the library never starts this daemon.
  bool named_address = false;
  std::string token;  // Only for a named daemon.
  Milliseconds ping_timeout{10'000};
  // A miss is an error, and a failure to connect is not retried.
  bool is_strict = false;
  bool may_compile_directly = true;
  // Overrides the version of the installed driver.
  std::optional<uint32_t> driver_version;
  std::string record_dir;  // A real path, or empty for none.
  // Names the `cubind run --fresh` that this process is under, if any.
  std::string fresh_run;
  JobLabel job;
  // Set only in the plug-in's early start, to the id of the job's process. A
  // daemon that this client starts is then provisional, as service.proto says.
  std::string early_for;
};

// An environment variable's value. An empty one counts as unset.
std::string Variable(const char* name, const char* otherwise = "");

// Returns a 64-bit hash in hexadecimal. It is not cryptographic.
std::string ShortHash(std::string_view bytes);

StatusOr<Milliseconds> PingTimeout(const Config& config);

// Whether CUBIND_STRICT is "all", which makes a build's miss an error too.
bool ForbidsBuilds();

// Returns the real path of a writable folder for a recording, or "" for "".
StatusOr<std::string> RecordDirectory(const std::string& named);

// Creates nothing on disk.
StatusOr<Settings> ResolveSettings(const Config& config);

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LIBRARY_DISCOVERY_SETTINGS_H_
