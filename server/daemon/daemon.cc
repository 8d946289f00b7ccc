#include "server/daemon/daemon.h"

#include <malloc.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "base/stopwatch.h"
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

Daemon::Daemon(const Settings& settings, Listeners listeners, UniqueFd signals,
               Supervisor& supervisor)
    : settings_(settings),
      supervisor_(supervisor),
      listeners_(std::move(listeners)),
      signals_(std::move(signals)),
      stop_called_(eventfd(0, EFD_CLOEXEC)),
      program_(IdentifyFile(settings.program)),
      components_(settings_,
                  [this](const v1::Event& event) {
                    if (metrics_) metrics_->Observe(event);
                  }),
      servers_({components_, settings_.access, settings.queue_limit,
                [this] { eventfd_write(stop_called_.get(), 1); }}) {}

absl::Status Daemon::Run() {
  if (const std::string& address = settings_.metrics_address;
      !address.empty()) {
    ASSIGN_OR_RETURN(metrics_, Metrics::Serve(address, [this] {
                       return components_.Stats();
                     }));
    spdlog::info("serving metrics on port {}", metrics_->port());
  }
  const auto address = [](std::string* out, const auto& listener) {
    *out += listener->address();
  };
  spdlog::info("listening on {} with up to {} workers; the cache is {}",
               absl::StrJoin(listeners_, " and ", address), settings_.workers,
               settings_.cache.directory.native());
  const std::string_view reason = Serve();
  supervisor_.NoteStopping();
  spdlog::info("stopping: {}", reason);
  Drain();
  return absl::OkStatus();
}

std::string_view Daemon::Serve() {
  std::vector<pollfd> events = {{stop_called_.get(), POLLIN},
                                {signals_.get(), POLLIN}};
  for (const auto& listener : listeners_)
    events.push_back({listener->fd(), POLLIN});
  const pollfd& stop_call = events[0];
  const pollfd& signal = events[1];
  const auto connections = std::span(events).subspan(2);

  bool trimmed = false;
  while (true) {
    supervisor_.NoteServing();
    const int ready = poll(events.data(), events.size(), kTickMilliseconds);
    if (stop_call.revents != 0) return "a client asked for it";
    if (signal.revents != 0 && TakeSignal(signals_.get(), 0))
      return "a signal came";
    if (const auto reason = components_.limits.ReasonToExit()) return *reason;
    components_.engines.pool().EndIdleWorkers();
    for (size_t i = 0; i < listeners_.size(); ++i) {
      if (connections[i].revents != 0) Accept(*listeners_[i]);
    }
    if (ready > 0) continue;
    LogStalledCalls();
    // Without its socket file no client can reach this daemon, and its lock
    // would keep a new one from starting.
    if (!std::ranges::all_of(listeners_, &Listener::IsReachable)) {
      return "the socket was removed";
    }
    // Exit after an upgrade, so that the next job starts the new release.
    if (settings_.IsOnDemand() && ProgramWasReplaced()) {
      return "its program was replaced or removed";
    }

    const absl::Duration idle =
        servers_.IdleTime().value_or(absl::ZeroDuration());
    if (idle >= settings_.exit_when_idle) return "no calls came";
    if (components_.provisional.GiveWayIfUnwanted(idle))
      return "it was started early, and no job has adopted it";
    // Without a trim, malloc keeps each thread's peak memory after a burst.
    if (idle >= kTrimAfter && !trimmed) malloc_trim(0);
    trimmed = idle >= kTrimAfter;
  }
}

void Daemon::Accept(Listener& listener) {
  absl::StatusOr<Connection> connection = listener.Accept();
  if (!connection.ok()) {
    spdlog::warn(connection.status().message());
    // The daemon is out of descriptors. The connection stays pending, so the
    // loop would spin without this pause.
    if (absl::IsResourceExhausted(connection.status())) {
      absl::SleepFor(absl::Milliseconds(kTickMilliseconds));
    }
    return;
  }
  const absl::Status adopted = servers_.Adopt(*std::move(connection));
  if (!adopted.ok()) spdlog::warn(adopted.message());
}

void Daemon::LogStalledCalls() {
  const int64_t count = servers_.StalledCalls();
  if (std::exchange(stalled_calls_, count) == count) return;
  spdlog::warn("calls that are stuck, as on a stalled file system: {}", count);
}

bool Daemon::ProgramWasReplaced() const {
  const absl::StatusOr<FileIdentity> now = IdentifyFile(settings_.program);
  if (!program_.ok()) return false;
  return now.ok() ? now->inode != program_->inode
                  : absl::IsNotFound(now.status());
}

void Daemon::Drain() {
  servers_.BeginDrain();
  // Free the addresses now, so that a new daemon can start during the drain.
  if (metrics_) metrics_->StopServing();
  listeners_.clear();
  const Stopwatch time;
  while (!servers_.IdleTime()) {
    supervisor_.NoteStopping();
    if (TakeSignal(signals_.get(), kDrainPollMilliseconds) ||
        time.Elapsed() > settings_.drain_time_limit) {
      spdlog::warn("giving up on the calls in progress");
      return;
    }
  }
}

}  // namespace cubind
