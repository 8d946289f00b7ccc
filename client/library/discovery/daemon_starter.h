// Starts the daemon that is installed beside this code.
#ifndef CUBIND_CLIENT_LIBRARY_DISCOVERY_DAEMON_STARTER_H_
#define CUBIND_CLIENT_LIBRARY_DISCOVERY_DAEMON_STARTER_H_

#include <sys/types.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "client/library/discovery/settings.h"
#include "client/library/support/status.h"
#include "client/library/transport/address.h"
#include "client/library/transport/socket.h"

namespace cubind::client {

inline constexpr std::string_view kDaemonName = "cubind-daemon";

// Creates the state folder, and returns the command line of a daemon that
// serves the cache of `settings` at their address.
StatusOr<std::vector<std::string>> PrepareDaemon(const Settings& settings);

// Returns the bits to add to that daemon's umask. If its cache is in the user's
// private runtime folder, the daemon may re-create that folder after a
// deletion, and must keep it private.
mode_t DaemonUmaskBits(const Settings& settings);

// Starts a daemon in the background, unless another client is doing so, and
// returns a connection to it, never null.
StatusOr<std::unique_ptr<Socket>> StartDaemon(const Settings& settings);

// If another client is starting a daemon, waits until that one has taken its
// address, or for a few seconds.
void AwaitStartByOthers(const Settings& settings);

// Whether a daemon holds this Unix socket's lock file. It takes the lock before
// it listens, and keeps it until it has stopped listening.
bool IsLockedByDaemon(const Address& address);

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LIBRARY_DISCOVERY_DAEMON_STARTER_H_
