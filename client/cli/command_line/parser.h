#ifndef CUBIND_CLIENT_CLI_COMMAND_LINE_PARSER_H_
#define CUBIND_CLIENT_CLI_COMMAND_LINE_PARSER_H_

#include <functional>

#include "client/cli/command_line/flags.h"
#include "client/cli/common/messages.h"

namespace cubind::cli {

// The main function of both programs. It handles help and usage errors, and
// passes any other command line to `run`, which returns false if it has already
// printed why it failed. The result is the exit status: 2 for WrongUsage, and 1
// for any other failure.
int ParseAndRun(int argc, char** argv,
                const std::function<StatusOr<bool>(const Flags&)>& run);

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_COMMAND_LINE_PARSER_H_
