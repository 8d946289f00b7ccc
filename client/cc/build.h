// Answers a command from the cache, or runs the compiler and stores what it
// made.
#ifndef CUBIND_CLIENT_CC_BUILD_H_
#define CUBIND_CLIENT_CC_BUILD_H_

#include "absl/status/statusor.h"
#include "client/cc/process.h"
#include "client/cc/reporter.h"
#include "client/cc/words.h"

namespace cubind::cc {

// `words` starts with the compiler. After a failure, the command is still to be
// run, and nothing has been reported.
absl::StatusOr<Finished> FindOrBuild(const Words& words, Reporter& reporter);

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_BUILD_H_
