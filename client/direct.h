// Compiles with no daemon.

#ifndef CUBIND_CLIENT_DIRECT_H_
#define CUBIND_CLIENT_DIRECT_H_

#include <string>
#include <string_view>

#include "client/patience.h"
#include "client/status.h"

namespace cubind::client {

// Has cubind-direct run a worker on the serialized request, and returns the
// serialized reply. It gives up after `timeout` without a sign of life.
StatusOr<std::string> CompileDirectly(std::string_view request,
                                      Milliseconds timeout);

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_DIRECT_H_
