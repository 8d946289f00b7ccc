// Decides which files `cubind compile` reads and which it writes.
#ifndef CUBIND_CLIENT_CLI_PLAN_H_
#define CUBIND_CLIENT_CLI_PLAN_H_

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/cli/flags.h"
#include "client/cli/library.h"
#include "client/cli/problem.h"

namespace cubind::cli {

struct Input {
  std::filesystem::path path;
  const InputKind* kind = nullptr;
  std::filesystem::path output_stem;
  // Set for a Python file, which the front end turns into an input of `kind`.
  std::optional<std::string> signature;

  // It need not exist.
  std::filesystem::path OptionsPath() const;
  std::filesystem::path OutputPath(std::string_view extension) const {
    return output_stem.string() + '.' + std::string(extension);
  }
};

struct Plan {
  std::vector<Input> inputs;
  std::vector<Problem> unreadable_folders;
};

// Finds the inputs. It is wrong usage if a path gives none, if two would have
// the same outputs, or if an output would replace a file of an input's stem.
StatusOr<Plan> MakePlan(const CompileFlags& flags);

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_PLAN_H_
