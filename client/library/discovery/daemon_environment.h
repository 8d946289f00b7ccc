// What a daemon takes from the process that starts it.
#ifndef CUBIND_CLIENT_LIBRARY_DISCOVERY_DAEMON_ENVIRONMENT_H_
#define CUBIND_CLIENT_LIBRARY_DISCOVERY_DAEMON_ENVIRONMENT_H_

#include <map>
#include <string>

namespace cubind::client {

// This process's variables that are settings of a daemon, and that all of its
// jobs should therefore agree on. Empty ones are left out.
std::map<std::string, std::string> DaemonVariables();

// Is equal in two processes if they would start the same daemon for a cache. It
// covers those variables, the ones that lead to tools, servers and credentials,
// the files that they name, the umask and the installed tree.
std::string DigestOfDaemonEnvironment();

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LIBRARY_DISCOVERY_DAEMON_ENVIRONMENT_H_
