// The variables through which FlashInfer and DeepGEMM run `cubind cc`. The
// other packages have none that can name a launcher without also choosing the
// compiler, so the plug-in adapts them.
#ifndef CUBIND_CLIENT_CLI_RUN_LAUNCHER_VARIABLES_H_
#define CUBIND_CLIENT_CLI_RUN_LAUNCHER_VARIABLES_H_

#include "client/cli/common/messages.h"

namespace cubind::cli {

// Sets those that the user has not set. The values of an outer `cubind run` are
// replaced, or removed if CUBIND_BUILDS is off.
Status SetLauncherVariables();

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_RUN_LAUNCHER_VARIABLES_H_
