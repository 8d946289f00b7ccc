#include "client/cc/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/spawn.h"
#include "base/status_macros.h"
#include "client/cc/cause.h"

namespace cubind::cc {
namespace {

Words EnvironmentWith(const Variables& changes) {
  Words environment;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string variable = *each;
    if (!changes.contains(variable.substr(0, variable.find('='))))
      environment.push_back(variable);
  }
  for (const auto& [name, value] : changes) {
    if (value) environment.push_back(name + "=" + *value);
  }
  return environment;
}

absl::StatusOr<std::string> Captured(const UniqueFd& file) {
  lseek(file.get(), 0, SEEK_SET);
  return ReadAll(file.get());
}

}  // namespace

absl::StatusOr<Child> Child::Start(const Words& command,
                                   const Variables& changes, Input input) {
  ASSIGN_OR_RETURN(const UniqueFd empty, OpenFile("/dev/null", O_RDONLY));
  Child child;
  child.out_.reset(memfd_create("out", MFD_CLOEXEC));
  child.err_.reset(memfd_create("err", MFD_CLOEXEC));
  // With O_APPEND, programs that write at once do not overwrite each other.
  for (const int fd : {child.out_.get(), child.err_.get()}) {
    if (fd <= STDERR_FILENO || fcntl(fd, F_SETFL, O_APPEND) != 0)
      return absl::InternalError("cannot capture a program's output");
  }
  // Unlike SIGKILL, SIGTERM lets a compiler remove its temporary files.
  const auto prepare = [&] {
    return (input == Input::kInherited ||
            dup2(empty.get(), STDIN_FILENO) >= 0) &&
           dup2(child.out_.get(), STDOUT_FILENO) >= 0 &&
           dup2(child.err_.get(), STDERR_FILENO) >= 0 &&
           prctl(PR_SET_PDEATHSIG, SIGTERM) == 0;
  };
  const Words environment = EnvironmentWith(changes);
  child.pid_ = Spawn(command, {.environment = environment, .prepare = prepare});
  if (child.pid_ < 0) return FileError("run", command[0]);
  return child;
}

absl::StatusOr<Finished> Child::Wait() {
  Finished finished;
  if (TEMP_FAILURE_RETRY(waitpid(pid_, &finished.wait_status, 0)) < 0)
    return absl::ErrnoToStatus(errno, "waitpid");
  ASSIGN_OR_RETURN(finished.out, Captured(out_));
  ASSIGN_OR_RETURN(finished.err, Captured(err_));
  return finished;
}

absl::StatusOr<Finished> Ask(const Words& command, Variables changes) {
  changes["LC_ALL"] = "C";
  ASSIGN_OR_RETURN(Child child,
                   Child::Start(command, changes, Child::Input::kEmpty));
  ASSIGN_OR_RETURN(Finished finished, child.Wait());
  if (finished.wait_status != 0)
    return Refusal(Cause::kCompilerFailed, command[0] + " failed");
  return finished;
}

std::string Variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

absl::StatusOr<std::string> FindProgram(const std::string& name,
                                        std::string_view search_path) {
  if (absl::StrContains(name, '/')) search_path = "";
  for (const std::string_view folder : absl::StrSplit(search_path, ':')) {
    std::error_code error;
    const std::filesystem::path path =
        std::filesystem::absolute(std::filesystem::path(folder) / name, error);
    if (std::filesystem::is_regular_file(path, error) &&
        access(path.c_str(), X_OK) == 0) {
      return path.native();
    }
  }
  return Refusal(Cause::kCompiler, "there is no program " + name);
}

std::string Resolved(const std::string& path) {
  std::error_code error;
  return std::filesystem::canonical(path, error);
}

}  // namespace cubind::cc
