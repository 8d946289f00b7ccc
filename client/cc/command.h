// A compiler's command line, taken apart.
#ifndef CUBIND_CLIENT_CC_COMMAND_H_
#define CUBIND_CLIENT_CC_COMMAND_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cc/flags.h"
#include "client/cc/words.h"

namespace cubind::cc {

struct Command {
  std::string compiler;  // Its path.
  bool is_nvcc = false;
  // All arguments, with those of response files and of nvcc's variables.
  Words arguments;
  // Those that decide the output's content, rather than where it goes.
  std::vector<Flag> flags;

  std::string mode;  // "o", "so", "gch", "cubin", "ptx" or "fatbin".
  std::string source;
  std::string language;  // The value of -x; empty if the name decides.
  std::string output;
  Words include_folders;
  Words library_folders;
  Words forced_includes;
  bool records_paths = false;
  // The folders of the source and of forced includes have random names, so any
  // others would do as well.
  bool has_temporary_source = false;
  // Nor do the names of those files matter, or any folder that only the output
  // depends on.
  bool allows_any_paths = false;
  int threads = 1;  // How many targets nvcc compiles at once.

  // gcc or clang, and the flags that it gets. For nvcc, its host compiler.
  std::string host_compiler;
  Words host_flags;

  std::string dependency_file;  // Empty if none is wanted.
  Words targets;                // As the dependency file spells them.
  bool lists_system_headers = false;
  bool has_phony_targets = false;
};

// `words` starts with the compiler. Fails, with the cause, unless the command
// and the environment are fully understood.
absl::StatusOr<Command> ParseCommand(const Words& words);

// The PATH on which the compiler finds its programs. nvcc puts its own first.
std::string SearchPathOf(const Command& command);

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_COMMAND_H_
