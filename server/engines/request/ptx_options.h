#ifndef CUBIND_SERVER_ENGINES_REQUEST_PTX_OPTIONS_H_
#define CUBIND_SERVER_ENGINES_REQUEST_PTX_OPTIONS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace cubind {

// A flag of ptxas or of NVRTC.
struct ToolFlag {
  std::string_view long_name;
  std::string_view short_name;
  bool takes_value = false;
};

// Splits the `ptx_options` option on blanks. Allows only the assembler flags
// that tune code or warnings, so that none can name a file or change the target
// or the kind of output.
absl::StatusOr<std::vector<std::string>> ParsePtxOptions(std::string_view text);

// Allows any flag but the one that reads more flags from a file, since no key
// would cover that file.
absl::Status CheckNoOptionsFile(std::string_view text);

}  // namespace cubind

#endif  // CUBIND_SERVER_ENGINES_REQUEST_PTX_OPTIONS_H_
