#include "server/process/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/exec_array.h"
#include "base/status_macros.h"
#include "server/process/procfs.h"

namespace cubind {
namespace {

constexpr int kChannelFd = 3;
constexpr size_t kOutputBytes = 4096;

struct Pipe {
  UniqueFd reader;
  UniqueFd writer;
};

absl::StatusOr<Pipe> MakePipe() {
  int fds[2];
  if (pipe2(fds, O_CLOEXEC) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make a pipe");
  }
  return Pipe{UniqueFd(fds[0]), UniqueFd(fds[1])};
}

absl::StatusOr<pid_t> Spawn(Command& command, int input, int output) {
  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&files);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup destroy = [&] {
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
  };

  posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
  int last_kept = STDERR_FILENO;
  if (command.channel) {
    posix_spawn_file_actions_adddup2(&files, command.channel.get(), kChannelFd);
    last_kept = kChannelFd;
  }
  for (const int fd : OpenDescriptors()) {
    if (fd > last_kept) posix_spawn_file_actions_addclose(&files, fd);
  }

  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP |
                                            POSIX_SPAWN_SETSIGMASK |
                                            POSIX_SPAWN_SETSIGDEF);

  command.environment.emplace_back("PATH=/usr/local/bin:/usr/bin:/bin");
  command.environment.emplace_back("LC_ALL=C");
  const std::string& program = command.arguments.front();
  pid_t pid;
  const int error = posix_spawn(&pid, program.c_str(), &files, &attributes,
                                ExecArray(command.arguments).data(),
                                ExecArray(command.environment).data());
  if (error != 0) return absl::ErrnoToStatus(error, "cannot run " + program);
  return pid;
}

// Has the kernel kill the group when the pipe's last writer closes, as it does
// when the daemon dies. PR_SET_PDEATHSIG would spare grandchildren, and would
// fire when the spawning thread ends.
void KillGroupOnHangUp(int reader, pid_t group) {
  fcntl(reader, F_SETOWN, -group);
  fcntl(reader, F_SETSIG, SIGKILL);
  fcntl(reader, F_SETFL, O_ASYNC | O_NONBLOCK);
}

}  // namespace

absl::StatusOr<std::unique_ptr<ChildProcess>> ChildProcess::Start(
    Command command) {
  ASSIGN_OR_RETURN(Pipe lifeline, MakePipe());
  ASSIGN_OR_RETURN(Pipe output, MakePipe());
  ASSIGN_OR_RETURN(const pid_t pid,
                   Spawn(command, lifeline.reader.get(), output.writer.get()));
  KillGroupOnHangUp(lifeline.reader.get(), pid);
  fcntl(output.reader.get(), F_SETFL, O_NONBLOCK);
  return std::unique_ptr<ChildProcess>(new ChildProcess(
      pid, std::move(lifeline.writer), std::move(output.reader)));
}

ChildProcess::ChildProcess(pid_t pid, UniqueFd lifeline, UniqueFd output)
    : pid_(pid),
      lifeline_(std::move(lifeline)),
      output_fd_(std::move(output)) {}

bool ChildProcess::HasExited() const {
  // Left unreaped, the child keeps its group's id from being reused.
  siginfo_t info = {};
  return wait_status_ ||
         waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

uint64_t ChildProcess::ResidentBytes() const {
  return ResidentBytesOfTree(pid_);
}

void ChildProcess::Poll(absl::Duration timeout, int fd, short events) {
  pollfd fds[] = {{output_fd_.get(), POLLIN}, {fd, events}};
  poll(fds, std::size(fds),
       static_cast<int>(absl::ToInt64Milliseconds(timeout)));
  if (fds[0].revents != 0) ReadOutput();
}

// One read empties the pipe, and a child that never stops writing gets no more.
void ChildProcess::ReadOutput() {
  char buffer[64 << 10];
  const ssize_t size = read(output_fd_.get(), buffer, sizeof(buffer));
  if (size == 0) output_fd_.reset();
  if (size <= 0) return;
  output_.append(buffer, size);
  if (output_.size() > kOutputBytes) {
    output_.erase(0, output_.size() - kOutputBytes);
  }
}

std::string ChildProcess::TakeOutput() {
  ReadOutput();
  return std::exchange(output_, {});
}

int ChildProcess::Kill() {
  if (!wait_status_) {
    kill(-pid_, SIGKILL);
    kill(pid_, SIGKILL);  // In case it has left its group.
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
    wait_status_ = status;
  }
  return *wait_status_;
}

std::string DescribeExit(int wait_status) {
  if (WIFEXITED(wait_status)) {
    return absl::StrCat("exited with status ", WEXITSTATUS(wait_status));
  }
  return absl::StrCat("was killed by signal ", WTERMSIG(wait_status), " (",
                      strsignal(WTERMSIG(wait_status)), ")");
}

}  // namespace cubind
