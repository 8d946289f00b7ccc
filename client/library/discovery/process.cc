#include "client/library/discovery/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <string_view>
#include <tuple>

#include "base/spawn.h"
#include "base/unique_fd.h"
#include "client/library/support/backoff.h"
#include "client/library/support/paths.h"

namespace cubind::client {
namespace {

// Except for DaemonEnvironment, these functions run in the child of Spawn, and
// so may only make system calls.

// Linux's default. Compilers recurse deeply, and are tested with this much.
constexpr rlim_t kUsualStackBytes = 8 << 20;

// Without the privilege to raise the hard limit, the soft limit is raised to
// it.
void RaiseLimit(decltype(RLIMIT_CPU) resource, rlim_t wanted) {
  rlimit old = {};
  if (getrlimit(resource, &old) != 0 || old.rlim_cur >= wanted) return;
  const rlimit lifted = {wanted, std::max(wanted, old.rlim_max)};
  const rlimit allowed = {old.rlim_max, old.rlim_max};
  if (setrlimit(resource, &lifted) != 0) setrlimit(resource, &allowed);
}

void ResetScheduling() {
  // The kernel narrows this to the cgroup's CPUs.
  cpu_set_t every_cpu[8];
  std::memset(every_cpu, 0xff, sizeof every_cpu);
  sched_setaffinity(0, sizeof every_cpu, every_cpu);
  const sched_param no_priority = {};
  sched_setscheduler(0, SCHED_OTHER, &no_priority);
  setpriority(PRIO_PROCESS, 0, 0);
  // glibc has no wrapper. Priority 0 is the default, which follows the
  // niceness.
  constexpr int kIoPriorityOfProcess = 1;
  syscall(SYS_ioprio_set, kIoPriorityOfProcess, 0, 0);
}

// A child has its own score, even while it shares its parent's memory.
void ResetOutOfMemoryScore() {
  const UniqueFd file(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  if (file) std::ignore = write(file.get(), "0", 1);
}

// Undoes, as far as the kernel allows, the settings of the job that starts the
// daemon, because they would also apply to other jobs' compiles.
void ResetInheritedSettings() {
  for (const auto resource : {RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_DATA, RLIMIT_AS,
                              RLIMIT_NPROC, RLIMIT_NOFILE}) {
    RaiseLimit(resource, RLIM_INFINITY);
  }
  RaiseLimit(RLIMIT_STACK, kUsualStackBytes);
  ResetScheduling();
  ResetOutOfMemoryScore();
  // The umask keeps its group and other bits, which decide who shares the
  // cache.
  umask(umask(0) & (S_IRWXG | S_IRWXO));
}

// Drops LD_*, because the daemon must not load the job's libraries, and TMPDIR,
// which may be removed while the daemon still serves other jobs.
std::vector<std::string> DaemonEnvironment() {
  std::vector<std::string> kept;
  for (char** next = environ; next != nullptr && *next != nullptr; ++next) {
    const std::string_view entry = *next;
    if (!entry.starts_with("LD_") && !entry.starts_with("TMPDIR=")) {
      kept.emplace_back(entry);
    }
  }
  return kept;
}

// Lists /proc/self/fd, because close_range(2) needs Linux 5.9, and a loop up to
// the descriptor limit could take a billion calls.
bool CloseAllButInput() {
  close(STDOUT_FILENO);  // Frees a descriptor, in case none is left.
  const int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY);
  if (folder < 0) return false;
  alignas(dirent64) char buffer[2048];
  long size;
  while ((size = syscall(SYS_getdents64, folder, buffer, sizeof buffer)) > 0) {
    for (long offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer + offset);
      offset += entry->d_reclen;
      int fd = folder;
      const char* name = entry->d_name;
      std::from_chars(name, name + std::strlen(name), fd);
      if (fd != folder && fd != STDIN_FILENO) close(fd);
    }
  }
  close(folder);
  return size == 0;
}

void ResetSignalHandlers() {
  // glibc's sigaction() refuses the signals that glibc reserves, so this makes
  // the system call. All zeros is the default action.
  const uint64_t zeros[4] = {};
  for (int number = 1; number < NSIG; ++number) {
    syscall(SYS_rt_sigaction, number, zeros, nullptr, sizeof *zeros);
  }
}

bool SetInput(int input) {
  close(STDIN_FILENO);
  return (input < 0 ? open("/dev/null", O_RDONLY) : dup(input)) == STDIN_FILENO;
}

}  // namespace

StatusOr<pid_t> SpawnDetached(const std::vector<std::string>& command,
                              const std::string& log_path, int input,
                              mode_t umask_bits, const std::string& variable) {
  const auto detach = [&] {
    ResetInheritedSettings();
    ResetSignalHandlers();
    umask(umask(0) | umask_bits);
    return setsid() >= 0 && chdir("/") == 0 && SetInput(input) &&
           CloseAllButInput() &&
           open(log_path.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600) ==
               STDOUT_FILENO &&
           dup(STDOUT_FILENO) == STDERR_FILENO;
  };
  std::vector<std::string> variables = DaemonEnvironment();
  if (!variable.empty()) variables.push_back(variable);
  const pid_t pid = Spawn(command, {.environment = variables,
                                    .signal_mask = sigset_t(),
                                    .is_orphan = true,
                                    .prepare = detach});
  if (pid > 0) return pid;
  return ErrnoStatus(CUBIND_ERROR_START_FAILED, "cannot run " + command[0]);
}

bool HasExited(pid_t pid) {
  if (kill(pid, 0) != 0 && errno == ESRCH) return true;
  const std::string status =
      ReadExcerpt("/proc/" + std::to_string(pid) + "/status");
  return status.find("\nState:\tZ") != std::string::npos &&
         status.find("\nThreads:\t1\n") != std::string::npos;
}

bool EndProcess(pid_t pid, Milliseconds timeout) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    if (Deadline::HasExpiredOnThisThread() || kill(pid, signal) != 0) break;
    kill(pid, SIGCONT);  // A stopped process would not act on SIGTERM.
    for (Backoff backoff(timeout); backoff.Sleep();) {
      if (HasExited(pid)) return true;
    }
  }
  return HasExited(pid);
}

std::string ProgramName(pid_t pid) {
  const std::string line =
      ReadExcerpt("/proc/" + std::to_string(pid) + "/comm");
  return line.substr(0, line.find('\n'));
}

}  // namespace cubind::client
