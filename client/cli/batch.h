#ifndef CUBIND_CLIENT_CLI_BATCH_H_
#define CUBIND_CLIENT_CLI_BATCH_H_

#include <string>

#include "client/cli/flags.h"
#include "client/cli/plan.h"
#include "cubind.h"

namespace cubind::cli {

// Compiles the plan's inputs, several at a time, and writes their outputs. A
// kernel that fails does not stop the others; the loss of the daemon does.
// `default_arch` is for kernels whose options name none. Returns whether all
// went well.
bool RunBatch(cubind_client* client, const Plan& plan,
              const CompileFlags& flags, const std::string& default_arch);

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_BATCH_H_
