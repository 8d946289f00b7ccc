// What a build made, and how a hit makes it again.
#ifndef CUBIND_CLIENT_CC_RESULT_H_
#define CUBIND_CLIENT_CC_RESULT_H_

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "client/cc/command.h"
#include "client/cc/process.h"
#include "client/cc/roots.h"
#include "client/cc/words.h"

namespace cubind::cc {

inline constexpr size_t kMaxOutputBytes = size_t{1} << 30;

// All but `output` have placeholders for roots.
struct Result {
  std::string output;
  std::string out;
  std::string err;
  Words prerequisites;  // For the dependency file.
};

// Refuses a file of more than kMaxOutputBytes.
absl::StatusOr<std::string> ReadOutput(const std::string& path);

// Writes the command's files, and returns what its compiler would have said.
absl::StatusOr<Finished> Deliver(Result result, const Command& command,
                                 const Roots& roots);

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_RESULT_H_
