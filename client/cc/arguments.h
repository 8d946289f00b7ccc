// What a compiler is told besides its command line, by files and variables.
#ifndef CUBIND_CLIENT_CC_ARGUMENTS_H_
#define CUBIND_CLIENT_CC_ARGUMENTS_H_

#include "absl/status/statusor.h"
#include "client/cc/words.h"

namespace cubind::cc {

// The arguments that follow the compiler in `words`, with those of response
// files and of nvcc's variables. Fails if another variable adds any.
absl::StatusOr<Words> AllArguments(const Words& words, bool is_nvcc);

// The variables that can change the output or the diagnostics, as NAME=VALUE.
Words RelevantVariables();

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_ARGUMENTS_H_
