#include "client/cc/result.h"

#include <sys/stat.h>

#include <filesystem>
#include <string_view>
#include <system_error>

#include "base/file.h"
#include "base/posix_file.h"
#include "base/status_macros.h"
#include "client/cc/cause.h"
#include "client/cc/dependency_file.h"

namespace cubind::cc {
namespace {

absl::Status Replace(const std::string& path, std::string_view bytes,
                     bool is_executable = false) {
  StagedFile file(path);
  if (file.fd() < 0 || !WriteFully(file.fd(), bytes))
    return FileError("write", path);
  if (is_executable) {
    const mode_t mask = umask(0);
    umask(mask);
    fchmod(file.fd(), ACCESSPERMS & ~mask);
  }
  if (!file.Close() || !file.Publish()) return FileError("write", path);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> ReadOutput(const std::string& path) {
  std::error_code error;
  if (std::filesystem::file_size(path, error) > kMaxOutputBytes && !error)
    return Refusal(Cause::kTooLarge, path + " is larger than 1 GiB");
  return ReadFile(path);
}

absl::StatusOr<Finished> Deliver(Result result, const Command& command,
                                 const Roots& roots) {
  if (!command.dependency_file.empty()) {
    for (std::string& path : result.prerequisites) path = roots.Concrete(path);
    RETURN_IF_ERROR(
        Replace(command.dependency_file,
                FormatDependencies(command.targets, result.prerequisites,
                                   command.has_phony_targets)));
  }
  RETURN_IF_ERROR(Replace(command.output, result.output, command.mode == "so"));
  return Finished{0, roots.Concrete(result.out), roots.Concrete(result.err)};
}

}  // namespace cubind::cc
