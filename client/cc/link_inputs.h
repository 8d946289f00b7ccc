// Finds what the linker reads when one command builds a shared object.
#ifndef CUBIND_CLIENT_CC_LINK_INPUTS_H_
#define CUBIND_CLIENT_CC_LINK_INPUTS_H_

#include "absl/status/statusor.h"
#include "client/cc/command.h"
#include "client/cc/host_driver.h"
#include "client/cc/roots.h"
#include "client/cc/words.h"

namespace cubind::cc {

// Returns every path that the linker tries, whether or not a file is there.
// Which those are does not depend on the unit's code, so this links an empty
// unit with the same flags. Fails for any linker but GNU's `ld`.
absl::StatusOr<Words> FindLinkInputs(const Command& command,
                                     const HostDriver& host, Roots& roots);

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_LINK_INPUTS_H_
