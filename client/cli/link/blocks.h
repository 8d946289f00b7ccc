// The --block flag of `cubind link`.

#ifndef CUBIND_CLIENT_CLI_LINK_BLOCKS_H_
#define CUBIND_CLIENT_CLI_LINK_BLOCKS_H_

#include <string>

#include "client/cli/common/messages.h"
#include "client/cli/link/variants.h"
#include "client/launch/launch_info.h"

namespace cubind::cli {

// Such as "256, 1, 1".
std::string BlockText(const client::Block& block);

// Applies "KERNEL=X[,Y[,Z]]" to each of that kernel's variants, if they can run
// with such blocks.
Status SetBlock(const std::string& setting, LinkedKernels& linked);

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_LINK_BLOCKS_H_
