#include "server/daemon.h"

#include <malloc.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <iterator>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "server/stopwatch.h"
#include "spdlog/spdlog.h"

namespace cubind {
namespace {

constexpr int kTickMilliseconds = 500;
constexpr int kDrainPollMilliseconds = 5;
constexpr absl::Duration kTrimAfter = absl::Seconds(1);

// Consumes one pending signal, waiting for it for up to `milliseconds`.
bool TakeSignal(int signals, int milliseconds) {
  pollfd pending = {signals, POLLIN};
  signalfd_siginfo signal;
  return poll(&pending, 1, milliseconds) > 0 &&
         read(signals, &signal, sizeof(signal)) > 0;
}

}  // namespace

Daemon::Daemon(const Settings& settings, std::unique_ptr<Listener> listener,
               UniqueFd signals)
    : settings_(settings),
      listener_(std::move(listener)),
      signals_(std::move(signals)),
      stop_called_(eventfd(0, EFD_CLOEXEC)),
      program_(IdentifyFile(settings.program)),
      core_(settings),
      servers_({core_, settings_.access, settings.queue_limit,
                [this] { eventfd_write(stop_called_.get(), 1); }}) {}

void Daemon::Run() {
  spdlog::info("listening on {} with up to {} workers; the cache is {}",
               listener_->address(), settings_.workers,
               settings_.cache.directory.native());
  spdlog::info("stopping: {}", Serve());
  Drain();
}

std::string_view Daemon::Serve() {
  bool trimmed = false;
  while (true) {
    pollfd events[] = {{listener_->fd(), POLLIN},
                       {stop_called_.get(), POLLIN},
                       {signals_.get(), POLLIN}};
    const auto& [connection, stop_call, signal] = events;
    poll(events, std::size(events), kTickMilliseconds);
    if (stop_call.revents != 0) return "a client asked for it";
    if (signal.revents != 0 && TakeSignal(signals_.get(), 0))
      return "a signal came";
    core_.EndIdleWorkers();
    if (connection.revents != 0) {
      Accept();
      continue;
    }
    // Nobody could reach this daemon, yet its lock would keep out a new one.
    if (!listener_->IsReachable()) return "the socket was removed";
    // A daemon that leaves when idle is started on demand, and so will the new
    // release's be.
    if (settings_.exit_when_idle != absl::InfiniteDuration() &&
        ProgramWasReplaced()) {
      return "its program was replaced or removed";
    }

    const absl::Duration idle =
        servers_.IdleTime().value_or(absl::ZeroDuration());
    if (idle >= settings_.exit_when_idle) return "no calls came";
    // After a burst, malloc would keep the memory of every thread's peak.
    if (idle >= kTrimAfter && !trimmed) malloc_trim(0);
    trimmed = idle >= kTrimAfter;
  }
}

void Daemon::Accept() {
  absl::StatusOr<Connection> connection = listener_->Accept();
  if (!connection.ok()) {
    spdlog::warn(connection.status().message());
    // Out of descriptors. The peer stays pending, so the loop would spin.
    if (absl::IsResourceExhausted(connection.status())) {
      absl::SleepFor(absl::Milliseconds(kTickMilliseconds));
    }
    return;
  }
  const absl::Status adopted = servers_.Adopt(*std::move(connection));
  if (!adopted.ok()) spdlog::warn(adopted.message());
}

bool Daemon::ProgramWasReplaced() const {
  const absl::StatusOr<FileIdentity> now = IdentifyFile(settings_.program);
  if (!program_.ok()) return false;
  return now.ok() ? now->inode != program_->inode
                  : absl::IsNotFound(now.status());
}

void Daemon::Drain() {
  servers_.BeginDrain();
  listener_.reset();  // A successor need not wait for this daemon's compiles.
  const Stopwatch time;
  while (!servers_.IdleTime()) {
    if (TakeSignal(signals_.get(), kDrainPollMilliseconds) ||
        time.Elapsed() > settings_.drain_time_limit) {
      spdlog::warn("giving up on the calls in progress");
      return;
    }
  }
}

}  // namespace cubind
