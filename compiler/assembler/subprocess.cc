#include "compiler/assembler/subprocess.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/exec_array.h"

namespace cubind {
namespace {

// Runs in the child, and returns only if something failed.
void Execute(char* const* argv, const char* folder, const char* log) {
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || chdir(folder) != 0) return;
  const int fd = open(log, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (fd < 0 || dup2(fd, STDOUT_FILENO) < 0 || dup2(fd, STDERR_FILENO) < 0) {
    return;
  }
  execv(argv[0], argv);
}

}  // namespace

absl::StatusOr<int> RunProgram(std::span<const std::string> command,
                               const std::filesystem::path& folder,
                               const char* log) {
  const std::vector<char*> argv = ExecArray(command);

  // posix_spawn cannot change folders in glibc 2.28, and fork would make the
  // compiler fault in its whole heap again. The child shares `error`.
  volatile int error = 0;
  // NOLINTBEGIN(clang-analyzer-*vfork,clang-analyzer-unix.Vfork)
  const pid_t child = vfork();
  if (child == 0) {
    Execute(argv.data(), folder.c_str(), log);
    error = errno;
    _exit(1);
  }
  // NOLINTEND(clang-analyzer-*vfork,clang-analyzer-unix.Vfork)

  int status = 0;
  if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) {
    error = errno;
  }
  if (error == 0) return status;
  return absl::NotFoundError(
      absl::StrCat("cannot run ", command.front(), ": ", std::strerror(error)));
}

}  // namespace cubind
