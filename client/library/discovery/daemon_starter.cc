#include "client/library/discovery/daemon_starter.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <chrono>

#include "base/unique_fd.h"
#include "client/library/discovery/daemon_environment.h"
#include "client/library/discovery/process.h"
#include "client/library/support/backoff.h"
#include "client/library/support/paths.h"
#include "client/library/support/process_local_fd.h"

namespace cubind::client {
namespace {

constexpr char kIdleTime[] = "30m";
constexpr std::chrono::seconds kStartTimeout{30};
constexpr std::chrono::seconds kWaitForOtherClient{5};

// A daemon also exits at once if it loses a race for the socket, so the start
// is tried again before it counts as failed.
constexpr int kMaxStarts = 2;

off_t FileSize(const std::string& path) {
  struct stat info;
  return stat(path.c_str(), &info) == 0 ? info.st_size : 0;
}

Status ExitedAtStart(const std::string& log_path, off_t offset) {
  std::string reason = ReadExcerpt(log_path, offset);
  reason.erase(reason.find_last_not_of('\n') + 1);
  return {CUBIND_ERROR_START_FAILED,
          "the daemon exited as it started: " +
              (reason.empty() ? "it wrote nothing to " + log_path : reason)};
}

// This is no flag, since other users can read flags, and the digest covers
// secrets.
std::string ProvisionalVariable(const Settings& settings) {
  if (settings.early_for.empty()) return "";
  return "CUBIND_PROVISIONAL=" + settings.early_for + ':' +
         DigestOfDaemonEnvironment();
}

// The ranks of a job start together, and this lock saves starting a daemon for
// each. Correctness does not need it, so the wait for its holder is short.
class LaunchLock {
 public:
  explicit LaunchLock(const Settings& settings)
      : file_([path = settings.state_dir + "/launch.lock"] {
          return open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        }) {
    Backoff backoff(kWaitForOtherClient);
    while (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           !IsLockedByDaemon(settings.address) && backoff.Sleep()) {
    }
  }

 private:
  const ProcessLocalFd file_;
};

StatusOr<std::unique_ptr<Socket>> SpawnAndConnect(
    const Settings& settings, std::vector<std::string> command) {
  const std::string log_path = settings.state_dir + "/daemon.log";
  command.insert(command.end(),
                 {"--exit-when-idle", kIdleTime, "--log-file", log_path});
  pid_t daemon = 0;
  int starts = 0;
  off_t log_offset = 0;
  Backoff backoff(kStartTimeout);
  do {
    auto socket = Socket::Connect(settings.address, settings.ping_timeout);
    if (!socket.ok() || *socket != nullptr) return socket;
    // Keep waiting while a daemon is starting, or an earlier one is exiting.
    if ((daemon != 0 && !HasExited(daemon)) ||
        IsLockedByDaemon(settings.address)) {
      continue;
    }
    if (++starts > kMaxStarts) return ExitedAtStart(log_path, log_offset);
    log_offset = FileSize(log_path);
    ASSIGN_OR_RETURN(daemon, SpawnDetached(command, log_path, /*input=*/-1,
                                           DaemonUmaskBits(settings),
                                           ProvisionalVariable(settings)));
  } while (backoff.Sleep());
  return Status(CUBIND_ERROR_START_FAILED,
                "no daemon listens at " + settings.address.text + " after " +
                    std::to_string(kStartTimeout.count()) + " s; see " +
                    log_path);
}

}  // namespace

StatusOr<std::vector<std::string>> PrepareDaemon(const Settings& settings) {
  ASSIGN_OR_RETURN(const std::string tree, InstalledTree());
  RETURN_IF_ERROR(EnsurePrivateDirectory(Parent(settings.state_dir)));
  RETURN_IF_ERROR(EnsurePrivateDirectory(settings.state_dir));
  return std::vector<std::string>{
      tree + "/libexec/cubind/" + std::string(kDaemonName),
      "--cache-dir",
      settings.cache_dir,
      "--state-dir",
      settings.state_dir,
      "--listen",
      settings.address.text};
}

mode_t DaemonUmaskBits(const Settings& settings) {
  const bool is_private =
      settings.cache_dir.starts_with(Parent(settings.state_dir) + '/');
  return is_private ? S_IRWXG | S_IRWXO : 0;
}

StatusOr<std::unique_ptr<Socket>> StartDaemon(const Settings& settings) {
  ASSIGN_OR_RETURN(std::vector<std::string> command, PrepareDaemon(settings));
  const LaunchLock lock(settings);
  return SpawnAndConnect(settings, std::move(command));
}

void AwaitStartByOthers(const Settings& settings) {
  const LaunchLock lock(settings);
}

bool IsLockedByDaemon(const Address& address) {
  if (!address.is_unix()) return false;
  const UniqueFd file(
      open((address.path + ".lock").c_str(), O_RDONLY | O_CLOEXEC));
  struct flock probe = {.l_type = F_RDLCK};
  return fcntl(file.get(), F_OFD_GETLK, &probe) == 0 && probe.l_type != F_UNLCK;
}

}  // namespace cubind::client
