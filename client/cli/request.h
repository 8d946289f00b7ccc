#ifndef CUBIND_CLIENT_CLI_REQUEST_H_
#define CUBIND_CLIENT_CLI_REQUEST_H_

#include "client/cli/flags.h"
#include "client/cli/library.h"
#include "client/cli/options.h"
#include "client/cli/plan.h"
#include "client/cli/problem.h"

namespace cubind::cli {

// Reads the input and its libraries, and applies Triton's environment
// variables. `options` must have an arch.
ProblemOr<Owned<cubind_request>> MakeRequest(const Input& input,
                                             const Options& options,
                                             const CompileFlags& flags);

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_REQUEST_H_
