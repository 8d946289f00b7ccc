// Finds and runs programs.
#ifndef CUBIND_CLIENT_CC_PROCESS_H_
#define CUBIND_CLIENT_CC_PROCESS_H_

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "client/cc/words.h"

namespace cubind::cc {

// Changes to this process's environment. No value removes a variable.
using Variables = std::map<std::string, std::optional<std::string>>;

struct Finished {
  int wait_status = 0;
  std::string out;
  std::string err;
};

// A program whose output is captured. It gets SIGTERM if this process dies.
class Child {
 public:
  enum class Input { kInherited, kEmpty };

  static absl::StatusOr<Child> Start(const Words& command,
                                     const Variables& changes,
                                     Input input = Input::kInherited);
  absl::StatusOr<Finished> Wait();

 private:
  pid_t pid_ = -1;
  // Files in memory, because a pipe could fill up and block.
  UniqueFd out_;
  UniqueFd err_;
};

// Runs a program in the C locale with no input, and fails unless it succeeds.
absl::StatusOr<Finished> Ask(const Words& command, Variables changes = {});

// Empty if it is not set.
std::string Variable(const std::string& name);

// The absolute path of what a shell with that PATH would run.
absl::StatusOr<std::string> FindProgram(const std::string& name,
                                        std::string_view search_path);

// The path without links; empty if nothing is there.
std::string Resolved(const std::string& path);

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_PROCESS_H_
