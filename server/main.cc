// cubind-daemon. docs/daemon.md is its manual.
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include <filesystem>
#include <iostream>
#include <system_error>
#include <utility>

#include "absl/log/initialize.h"
#include "base/status_macros.h"
#include "server/command_line.h"
#include "server/daemon.h"
#include "server/logging.h"
#include "server/process/resources.h"
#include "server/sandbox/sandbox.h"
#include "spdlog/spdlog.h"

namespace cubind {
namespace {

// Must come before any thread starts, since threads inherit the mask.
UniqueFd TakeOverSignals() {
  // Failed writes are handled where they happen.
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  // If the parent ignored it, workers' exit statuses would be lost.
  signal(SIGCHLD, SIG_DFL);
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTERM);
  sigaddset(&stop, SIGINT);
  sigprocmask(SIG_BLOCK, &stop, nullptr);
  return UniqueFd(signalfd(-1, &stop, SFD_CLOEXEC));
}

// Every waiting client has a connection, and the usual soft limit is 1024.
void RaiseDescriptorLimit() {
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

absl::Status CreateStateDirectory(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::create_directories(path, error))
    chmod(path.c_str(), 0700);
  return absl::ErrnoToStatus(error.value(), "cannot create " + path.native());
}

void WarnIfOthersCanWrite(const std::filesystem::path& cache) {
  struct stat info;
  if (stat(cache.c_str(), &info) == 0 && (info.st_mode & S_IWOTH) != 0) {
    spdlog::warn("every user can write to {}, and so choose its kernels",
                 cache.native());
  }
}

absl::Status Run(const Invocation& invocation) {
  UniqueFd signals = TakeOverSignals();
  RaiseDescriptorLimit();
  const absl::StatusOr<Settings> settings =
      ResolveSettings(invocation, AvailableResources());
  if (!settings.ok())
    return absl::InvalidArgumentError(settings.status().message());
  const Sandbox sandbox(settings->worker.sandbox);
  RETURN_IF_ERROR(sandbox.CheckIsEnough());
  // One user's values are not for another to read in the cache directory.
  if (settings->access.admits_others()) umask(S_IRWXG | S_IRWXO);
  RETURN_IF_ERROR(CreateStateDirectory(settings->cache.state_directory));
  ASSIGN_OR_RETURN(Listeners listeners,
                   Listen(invocation.inherited_sockets, settings->addresses,
                          settings->access));
  RETURN_IF_ERROR(StartLogging(invocation.log_file, settings->log_level,
                               settings->logs_json));
  if (const std::string gaps = sandbox.Gaps(); !gaps.empty())
    spdlog::warn(gaps);
  WarnIfOthersCanWrite(settings->cache.directory);
  return Daemon(*settings, std::move(listeners), std::move(signals)).Run();
}

ExitStatus Main(int argc, char** argv) {
  const auto parsed = ParseCommandLine(argc, argv);
  if (const auto* status = std::get_if<ExitStatus>(&parsed)) return *status;
  const absl::Status status = Run(std::get<Invocation>(parsed));
  if (status.ok()) return ExitStatus::kOk;
  std::cerr << "cubind-daemon: " << status.message() << '\n';
  if (absl::IsAlreadyExists(status)) return ExitStatus::kAddressTaken;
  return absl::IsInvalidArgument(status) ? ExitStatus::kUsage
                                         : ExitStatus::kFailed;
}

}  // namespace
}  // namespace cubind

int main(int argc, char** argv) {
  absl::InitializeLog();  // gRPC's log; only its errors then reach stderr.
  return static_cast<int>(cubind::Main(argc, argv));
}
