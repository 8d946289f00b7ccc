// Disassembles with NVIDIA's nvdisasm.

#ifndef CUBIND_CLIENT_CLI_TOOLS_SASS_H_
#define CUBIND_CLIENT_CLI_TOOLS_SASS_H_

#include <string>
#include <string_view>

#include "client/cli/common/messages.h"

namespace cubind::cli {

// An error lists the folders that were searched.
StatusOr<std::string> FindNvdisasm();

// Returns the disassembly, with labels for the targets of branches.
StatusOr<std::string> SassOf(std::string_view cubin, bool with_lines = false);

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_TOOLS_SASS_H_
