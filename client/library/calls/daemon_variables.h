#ifndef CUBIND_CLIENT_LIBRARY_CALLS_DAEMON_VARIABLES_H_
#define CUBIND_CLIENT_LIBRARY_CALLS_DAEMON_VARIABLES_H_

#include <string>
#include <vector>

#include "client/library/discovery/settings.h"

namespace cubind::client {

// A daemon reads its variables only as it starts, and another job may have
// started it. This names those that are set here, and have another value or
// none in the running daemon.
//
// It gives nothing if no daemon answers within a second, or if the daemon was
// named by its address, since that one's operator chooses its settings.
std::vector<std::string> VariablesThatDaemonIgnores(const Settings& settings);

// The same as an error, whose message says what to do.
Status CheckDaemonVariables(const Settings& settings);

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LIBRARY_CALLS_DAEMON_VARIABLES_H_
