// Why a command runs unchanged, or its result is not stored.
#ifndef CUBIND_CLIENT_CC_CAUSE_H_
#define CUBIND_CLIENT_CC_CAUSE_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace cubind::cc {

enum class Cause {
  kNotOneUnit,  // A link, or a probe such as --version.
  kFlag,
  kVariable,
  kCompiler,
  kFile,  // An input or output that is no ordinary file, or has an odd name.
  kTimeMacro,
  kUnknownInput,  // The unit can read a file that its text does not name.
  kPrecompiledHeader,
  kInputChanged,
  kCompilerFailed,
  kTooLarge,
  kNested,  // The compiler of another `cubind cc` started the command.
};

// `detail` is a sentence for the log.
absl::Status Refusal(Cause cause, std::string_view detail);

// The same for a part of the command, such as "the flag -x".
absl::Status NotUnderstood(std::string_view what, Cause cause = Cause::kFlag);

// A name to count a failure under, such as "time_macro". A status that is no
// refusal is "daemon" if its code is Unavailable, and otherwise "error".
std::string CauseOf(const absl::Status& status);

bool HasCause(const absl::Status& status, Cause cause);

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_CAUSE_H_
