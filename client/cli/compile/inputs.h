// Decides which files `cubind compile` reads and which it writes.
#ifndef CUBIND_CLIENT_CLI_COMPILE_INPUTS_H_
#define CUBIND_CLIENT_CLI_COMPILE_INPUTS_H_

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/cli/command_line/flags.h"
#include "client/cli/common/messages.h"
#include "client/cli/compile/problem.h"

namespace cubind::cli {

struct Input {
  std::filesystem::path path;
  const InputKind* kind = nullptr;
  std::filesystem::path output_stem;
  // Set for a Python file, which the front end turns into an input of `kind`.
  std::optional<std::string> signature;

  // The JSON file beside the input, which need not exist.
  std::filesystem::path OptionsPath() const;
  std::filesystem::path OutputPath(std::string_view extension) const {
    return output_stem.string() + '.' + std::string(extension);
  }
};

struct InputList {
  std::vector<Input> inputs;
  std::vector<Problem> unreadable_folders;
};

// Finds the inputs. It is wrong usage if a path gives none, if two would have
// the same outputs, or if an output would replace a file of an input's stem.
StatusOr<InputList> FindInputs(const CompileFlags& flags);

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_COMPILE_INPUTS_H_
