#ifndef CUBIND_CLIENT_LIBRARY_CALLS_CLIENT_H_
#define CUBIND_CLIENT_LIBRARY_CALLS_CLIENT_H_

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "client/library/calls/messages.h"
#include "client/library/discovery/settings.h"
#include "client/library/support/status.h"
#include "client/library/transport/connection.h"
#include "client/library/transport/connection_pool.h"

namespace cubind::client {

struct Stats {
  bool daemon_running = false;
  std::vector<Counter> counters;
};

// Adds the files that CUDA C++ includes. `request` must come from WithDefaults.
StatusOr<CompileRequest> WithHeaders(CompileRequest request);

// Holds a claim by keeping its call open. It must not outlive its client.
class Claim {
 public:
  Claim(std::unique_ptr<Connection> connection, ConnectionPool& pool)
      : connection_(std::move(connection)), pool_(pool) {}
  Claim(Claim&&) = default;
  ~Claim();

 private:
  std::unique_ptr<Connection> connection_;
  ConnectionPool& pool_;
};

// The service's calls, with the policy for reaching the daemon: when to start
// one, and how often to try again. Thread-safe, and usable after fork().
// cubind.h has each call's contract.
class Client {
 public:
  explicit Client(Settings settings) : settings_(std::move(settings)) {}

  // Fills in what the request leaves to this process's environment.
  CompileRequest WithDefaults(CompileRequest request) const;
  // `request` must come from WithDefaults. `deadline` may be null for no limit.
  StatusOr<Outcome> Compile(const CompileRequest& request,
                            const Deadline* deadline = nullptr);
  // `like` must come from WithDefaults.
  Status Prepare(const CompileRequest& like, uint32_t compiles);
  // With a `build`, these two set `origin` if they find a value.
  StatusOr<Value> Find(std::string_view key, const Build* build = nullptr,
                       int* origin = nullptr);
  StatusOr<std::variant<std::string, Claim>> FindOrClaim(
      std::string_view key, const Build* build = nullptr,
      int* origin = nullptr);
  StatusOr<Value> Store(std::string_view key, std::string_view value,
                        const StoreOptions& options = {});
  StatusOr<DaemonInfo> Ping(bool describe_native);
  StatusOr<Stats> GetStats();
  Status Stop();
  // Stops a provisional daemon at the address, and waits until another daemon
  // could listen there. It leaves an ordinary daemon alone.
  Status DismissProvisionalDaemon();

  const Settings& settings() const { return settings_; }

  enum class IfAbsent { kStart, kAnswerEmpty };

  // Retries if the connection breaks, which is safe for every method. Returns
  // nothing if the default daemon is absent or provisional, and none is to be
  // started. The connection goes to `keep` if that is given, else back to the
  // pool.
  StatusOr<std::optional<std::string>> Call(
      const Method& method, std::string_view request, IfAbsent if_absent,
      std::unique_ptr<Connection>* keep = nullptr);

  // Makes one attempt, and never starts a daemon.
  StatusOr<std::string> CallOnce(const Method& method,
                                 std::string_view request);

 private:
  StatusOr<Outcome> CompileAndRecord(const CompileRequest& request);
  // Falls back to cubind-direct if no daemon can start, or the call stalls.
  StatusOr<Outcome> CompileOnDaemonOrDirectly(const CompileRequest& request);
  // These return null if the default daemon is absent and is not to be started.
  // Connect also does so for a provisional daemon, which only a call that would
  // start a daemon may adopt.
  StatusOr<std::unique_ptr<Connection>> Connect(IfAbsent if_absent);
  StatusOr<std::unique_ptr<Socket>> FindOrStartDaemon(IfAbsent if_absent);
  // Returns whether the connection may be used. Gives CUBIND_ERROR_UNREACHABLE
  // if its daemon is provisional and gives way.
  StatusOr<bool> HandshakeAndAdopt(Connection& connection,
                                   IfAbsent if_absent) const;
  // Returns whether the daemon gives way.
  StatusOr<bool> OfferAdoption(Connection& connection,
                               std::string_view environment_digest,
                               IfAbsent if_absent) const;
  StatusOr<std::unique_ptr<Connection>> Open(
      std::unique_ptr<Socket> socket) const;
  StatusOr<DaemonInfo> Handshake(Connection& connection,
                                 IfAbsent if_absent) const;
  // Makes one attempt. An error names the daemon.
  StatusOr<std::string> CallOn(Connection& connection, const Method& method,
                               std::string_view request,
                               IfAbsent if_absent) const;
  // A fresh run has keys of its own, so it finds no earlier job's value, and
  // its processes still make each value only once.
  std::string KeyInRun(std::string_view key) const;
  StatusOr<ValueReply> DecodeAndRecord(std::string_view key,
                                       std::string_view bytes) const;
  Status StopAndWait(Connection& connection) const;

  const Settings settings_;
  ConnectionPool pool_;
  std::atomic<bool> has_connected_ = false;
  // After a fallback to cubind-direct, compiles skip the daemon until this
  // time.
  std::atomic<Deadline::Clock::time_point> direct_until_ = {};
};

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LIBRARY_CALLS_CLIENT_H_
