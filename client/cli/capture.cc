#include "client/cli/capture.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/exec_array.h"
#include "base/unique_fd.h"

namespace cubind::cli {
namespace {

std::string ContentOf(const UniqueFd& file) {
  std::string bytes(lseek(file.get(), 0, SEEK_END), '\0');
  bytes.resize(
      std::max<ssize_t>(pread(file.get(), bytes.data(), bytes.size(), 0), 0));
  return bytes;
}

}  // namespace

StatusOr<std::string> OutputOf(const std::vector<std::string>& command,
                               std::string_view input) {
  std::signal(SIGCHLD,
              SIG_DFL);  // While it is ignored, a child leaves no status.
  // Files in memory, which unlike pipes never fill up.
  UniqueFd streams[3];
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; number < 3; ++number) {
    streams[number] = UniqueFd(memfd_create("stream", MFD_CLOEXEC));
    posix_spawn_file_actions_adddup2(&actions, streams[number].get(), number);
  }
  pid_t child = 0;
  const int error =
      pwrite(streams[STDIN_FILENO].get(), input.data(), input.size(), 0) !=
              std::ssize(input)
          ? errno
          : posix_spawnp(&child, command[0].c_str(), &actions, nullptr,
                         ExecArray(command).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    return ErrnoStatus(CUBIND_ERROR_TOOLCHAIN, "cannot run " + command[0],
                       error);

  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (status == 0) return ContentOf(streams[STDOUT_FILENO]);
  std::string log = ContentOf(streams[STDERR_FILENO]);
  if (WIFSIGNALED(status)) {
    log += command[0] + " died: " + strsignal(WTERMSIG(status));
  }
  log.erase(log.find_last_not_of('\n') + 1);
  return Status(CUBIND_ERROR_INVALID_IR,
                log.empty() ? command[0] + " failed" : log);
}

}  // namespace cubind::cli
