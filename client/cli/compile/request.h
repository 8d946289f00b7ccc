#ifndef CUBIND_CLIENT_CLI_COMPILE_REQUEST_H_
#define CUBIND_CLIENT_CLI_COMPILE_REQUEST_H_

#include "client/cli/command_line/flags.h"
#include "client/cli/compile/inputs.h"
#include "client/cli/compile/options.h"
#include "client/cli/compile/problem.h"
#include "client/library/calls/messages.h"

namespace cubind::cli {

// Reads the input and its libraries, and applies Triton's environment
// variables. `options` must have an arch.
ProblemOr<client::CompileRequest> MakeRequest(const Input& input,
                                              const Options& options,
                                              const CompileFlags& flags);

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_COMPILE_REQUEST_H_
