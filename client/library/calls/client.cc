#include "client/library/calls/client.h"

#include <chrono>
#include <new>

#include "base/cuda_version.h"
#include "client/library/calls/direct.h"
#include "client/library/calls/recording.h"
#include "client/library/discovery/daemon_environment.h"
#include "client/library/discovery/daemon_starter.h"
#include "client/library/discovery/process.h"
#include "client/library/discovery/tools.h"
#include "client/library/includes/headers.h"
#include "client/library/support/backoff.h"
#include "client/library/transport/socket.h"

namespace cubind::client {
namespace {

constexpr Method kHandshake = {.path = "/cubind.v1.Compiler/Handshake",
                               .is_quick = true};
// This call is not quick, because the daemon may first have to hash its tools.
constexpr Method kDescribe = {.path = kHandshake.path};
constexpr Method kAdopt = {.path = "/cubind.v1.Compiler/Adopt",
                           .is_quick = true};
constexpr Method kCompile = {.path = "/cubind.v1.Compiler/Compile"};
constexpr Method kPrepare = {.path = "/cubind.v1.Compiler/Prepare"};
constexpr Method kFind = {.path = "/cubind.v1.Compiler/Find", .is_quick = true};
constexpr Method kClaim = {.path = "/cubind.v1.Compiler/Claim",
                           .stays_open = true};
constexpr Method kStore = {.path = "/cubind.v1.Compiler/Store",
                           .is_quick = true};
constexpr Method kStats = {.path = "/cubind.v1.Compiler/Stats",
                           .is_quick = true};
constexpr Method kStop = {.path = "/cubind.v1.Compiler/Stop", .is_quick = true};

// Long enough for a daemon to be restarted.
constexpr std::chrono::seconds kReconnectTime{2};
constexpr std::chrono::minutes kDirectTime{1};
// The daemon may be stuck on a tool, which would hang a direct compile too.
constexpr std::chrono::minutes kDirectTimeoutAfterStall{1};
// A request that crashes the daemon must not be retried for ever.
constexpr int kMaxBrokenCalls = 3;
// The daemon first finishes the compiles that it has begun.
constexpr std::chrono::minutes kStopTimeout{10};

Status StillRunning(const Address& address) {
  RETURN_IF_ERROR(Deadline::CheckThisThread());
  return {CUBIND_ERROR_FROZEN,
          "the daemon at " + address.text + " has not exited after " +
              std::to_string(kStopTimeout.count()) + " minutes"};
}

}  // namespace

StatusOr<CompileRequest> WithHeaders(CompileRequest request) {
  for (std::string& folder : ToolkitHeaderFolders(request.tool_folders))
    request.header_search.folders.push_back(std::move(folder));
  ASSIGN_OR_RETURN(CudaSource source,
                   GatherHeaders({request.ir, std::move(request.headers)},
                                 request.header_search, request.nvrtc_options));
  request.ir = std::move(source.text);
  request.headers = std::move(source.headers);
  return request;
}

Claim::~Claim() {
  try {
    if (connection_ && connection_->Cancel()) pool_.Put(std::move(connection_));
  } catch (const std::bad_alloc&) {
    connection_.reset();  // Closing the connection also ends the call.
  }
}

CompileRequest Client::WithDefaults(CompileRequest request) const {
  request.cached_only |= settings_.is_strict;
  request.job = settings_.job;
  if (!request.ptxas_path) request.ptxas_path = NamedPtxas(request.arch);
  if (!request.driver_version)
    request.driver_version = settings_.driver_version;
  if (!request.driver_version)
    request.driver_version = InstalledDriverVersion();
  const bool is_cuda = request.kind == CUBIND_INPUT_CU;
  if (is_cuda) {
    request.nvrtc_path = NamedTool("nvrtc");
    request.header_search.folders = TakeIncludeFolders(request.nvrtc_options);
  }
  const bool needs_assembler =
      request.ptxas_path->empty() && request.engine != CUBIND_ENGINE_TRITON &&
      !DriverLoads(static_cast<int>(*request.driver_version),
                   kBuiltInCudaVersion);
  if (is_cuda || needs_assembler) request.tool_folders = LocalToolFolders();
  return request;
}

StatusOr<Outcome> Client::Compile(const CompileRequest& request,
                                  const Deadline* deadline) {
  std::optional<Deadline::Scope> scope;
  if (deadline != nullptr) scope.emplace(*deadline);
  if (request.kind != CUBIND_INPUT_CU) return CompileAndRecord(request);
  ASSIGN_OR_RETURN(const CompileRequest whole, WithHeaders(request));
  ASSIGN_OR_RETURN(Outcome outcome, CompileAndRecord(whole));
  if (Failure* failure = std::get_if<Failure>(&outcome))
    failure->is_about_cuda = true;
  return outcome;
}

StatusOr<Outcome> Client::CompileAndRecord(const CompileRequest& request) {
  StatusOr<Outcome> outcome = CompileOnDaemonOrDirectly(request);
  if (!outcome.ok()) {
    RETURN_IF_ERROR(Deadline::CheckThisThread());
  } else if (Kernel* kernel = std::get_if<Kernel>(&*outcome)) {
    std::string mismatch =
        DriverMismatch({kernel->binary.data(), kernel->binary.size()},
                       request.driver_version.value_or(0));
    if (!mismatch.empty()) kernel->warnings.push_back({std::move(mismatch)});
    RETURN_IF_ERROR(RecordKernel(settings_.record_dir, request, *kernel));
  }
  return outcome;
}

StatusOr<Outcome> Client::CompileOnDaemonOrDirectly(
    const CompileRequest& request) {
  std::optional<CompileRequest> in_run;
  if (!request.ir_key.empty() && !settings_.fresh_run.empty())
    in_run.emplace(request).ir_key = KeyInRun(request.ir_key);
  ASSIGN_OR_RETURN(const std::string bytes,
                   EncodeCompileRequest(in_run ? *in_run : request));
  const bool may_be_direct = settings_.may_compile_directly &&
                             !request.cached_only && request.ir_key.empty();
  const auto compile_directly = [&]() -> StatusOr<Outcome> {
    ASSIGN_OR_RETURN(const std::string reply,
                     CompileDirectly(bytes, settings_.ping_timeout));
    return DecodeCompileResponse(reply);
  };
  if (may_be_direct && Deadline::Clock::now() < direct_until_.load()) {
    if (StatusOr<Outcome> outcome = compile_directly(); outcome.ok())
      return outcome;
  }
  auto reply = Call(kCompile, bytes, IfAbsent::kStart);
  if (reply.ok()) return DecodeCompileResponse(**reply);
  const bool has_stalled =
      reply.status().is_stall() && !settings_.named_address;
  if (!may_be_direct ||
      (!has_stalled && reply.status().code() != CUBIND_ERROR_START_FAILED)) {
    return reply.status();
  }
  const Deadline limit(has_stalled ? kDirectTimeoutAfterStall
                                   : Milliseconds(0));
  const Deadline::Scope scope(limit);
  StatusOr<Outcome> outcome = compile_directly();
  // If both failed, the daemon's error is the more useful one.
  if (!outcome.ok()) return reply.status();
  if (Kernel* kernel = std::get_if<Kernel>(&*outcome)) {
    const auto now = Deadline::Clock::now();
    if (direct_until_.exchange(now + kDirectTime) <= now) {
      const std::string cause =
          has_stalled ? "a call has stalled" : "no daemon could start";
      kernel->warnings.push_back(
          {"kernels are compiled without a cache, since " + cause + ": " +
           reply.status().message()});
    }
  }
  return outcome;
}

Status Client::Prepare(const CompileRequest& like, uint32_t compiles) {
  if (like.cached_only) return {};
  ASSIGN_OR_RETURN(const std::string bytes,
                   EncodePrepareRequest(like, compiles));
  return Call(kPrepare, bytes, IfAbsent::kStart).status();
}

StatusOr<Value> Client::Find(std::string_view key, const Build* build,
                             int* origin) {
  ASSIGN_OR_RETURN(
      const std::string bytes,
      EncodeFindRequest(KeyInRun(key), /*may_ask_again=*/false, build));
  ASSIGN_OR_RETURN(const auto reply, Call(kFind, bytes, IfAbsent::kStart));
  ASSIGN_OR_RETURN(ValueReply found, DecodeAndRecord(key, *reply));
  if (origin != nullptr) *origin = found.origin;
  return std::move(found.value);
}

StatusOr<std::variant<std::string, Claim>> Client::FindOrClaim(
    std::string_view key, const Build* build, int* origin) {
  using Answer = std::variant<std::string, Claim>;
  // The early start takes no claim. A claim writes to a cache that the job may
  // never use, and the job would have to wait for its holder.
  if (!settings_.early_for.empty()) {
    ASSIGN_OR_RETURN(Value found, Find(key, build, origin));
    return found ? Answer(*std::move(found)) : Answer(Claim(nullptr, pool_));
  }
  ASSIGN_OR_RETURN(
      const std::string bytes,
      EncodeFindRequest(KeyInRun(key), /*may_ask_again=*/true, build));
  while (true) {
    std::unique_ptr<Connection> connection;
    ASSIGN_OR_RETURN(const auto reply,
                     Call(kClaim, bytes, IfAbsent::kStart, &connection));
    Claim call(std::move(connection), pool_);
    ASSIGN_OR_RETURN(ValueReply found, DecodeAndRecord(key, *reply));
    if (found.ask_again) continue;
    if (origin != nullptr) *origin = found.origin;
    return found.value ? Answer(*std::move(found.value))
                       : Answer(std::move(call));
  }
}

StatusOr<Value> Client::Store(std::string_view key, std::string_view value,
                              const StoreOptions& options) {
  const auto store = [&](std::string_view under,
                         StoreOptions how) -> StatusOr<Value> {
    how.is_early = !settings_.early_for.empty();
    ASSIGN_OR_RETURN(const std::string bytes,
                     EncodeStoreRequest(under, value, how));
    ASSIGN_OR_RETURN(const auto reply, Call(kStore, bytes, IfAbsent::kStart));
    ASSIGN_OR_RETURN(ValueReply kept, DecodeAndRecord(key, *reply));
    return std::move(kept.value);
  };
  ASSIGN_OR_RETURN(Value kept, store(KeyInRun(key), options));
  // A fresh run's result also replaces the value that later jobs will find.
  if (!settings_.fresh_run.empty() && kept == value)
    RETURN_IF_ERROR(store(key, {options.kernel_name, true}).status());
  return kept;
}

std::string Client::KeyInRun(std::string_view key) const {
  if (settings_.fresh_run.empty()) return std::string(key);
  return "fresh run " + settings_.fresh_run + '\n' + std::string(key);
}

StatusOr<ValueReply> Client::DecodeAndRecord(std::string_view key,
                                             std::string_view bytes) const {
  ASSIGN_OR_RETURN(ValueReply reply, DecodeValueResponse(bytes));
  if (reply.value)
    RETURN_IF_ERROR(RecordValue(settings_.record_dir, key, *reply.value));
  return reply;
}

StatusOr<DaemonInfo> Client::Ping(bool describe_native) {
  ASSIGN_OR_RETURN(
      const auto reply,
      Call(describe_native ? kDescribe : kHandshake,
           EncodeHandshakeRequest(describe_native), IfAbsent::kStart));
  return DecodeHandshakeResponse(*reply);
}

StatusOr<Stats> Client::GetStats() {
  ASSIGN_OR_RETURN(const auto reply, Call(kStats, "", IfAbsent::kAnswerEmpty));
  ASSIGN_OR_RETURN(auto counters, DecodeStatsResponse(reply.value_or("")));
  return Stats{reply.has_value(), std::move(counters)};
}

Status Client::Stop() {
  pool_.Clear();
  Backoff backoff(kStopTimeout);
  do {
    ASSIGN_OR_RETURN(auto socket, Socket::Connect(settings_.address,
                                                  settings_.ping_timeout));
    if (socket != nullptr) {
      ASSIGN_OR_RETURN(const auto connection, Open(std::move(socket)));
      return StopAndWait(*connection);
    }
    // A daemon that is starting holds the lock, but does not listen yet.
    if (!IsLockedByDaemon(settings_.address)) return {};
  } while (backoff.Sleep());
  return StillRunning(settings_.address);
}

Status Client::DismissProvisionalDaemon() {
  AwaitStartByOthers(settings_);
  for (Backoff backoff(kReconnectTime);
       IsLockedByDaemon(settings_.address) && backoff.Sleep();) {
    ASSIGN_OR_RETURN(auto socket, Socket::Connect(settings_.address,
                                                  settings_.ping_timeout));
    if (socket == nullptr) continue;
    ASSIGN_OR_RETURN(const auto connection, Open(std::move(socket)));
    StatusOr<bool> gives_way =
        OfferAdoption(*connection, "", IfAbsent::kAnswerEmpty);
    if (gives_way.ok() && !*gives_way) break;
    // A daemon that is stopping may close the connection instead of answering.
    if (gives_way.status().code() != CUBIND_ERROR_UNREACHABLE)
      RETURN_IF_ERROR(gives_way.status());
  }
  return {};
}

StatusOr<std::optional<std::string>> Client::Call(
    const Method& method, std::string_view request, IfAbsent if_absent,
    std::unique_ptr<Connection>* keep) {
  Backoff backoff(kReconnectTime);
  for (int broken_calls = 0;;) {
    RETURN_IF_ERROR(Deadline::CheckThisThread());
    StatusOr<std::unique_ptr<Connection>> connection = pool_.Take();
    if (*connection == nullptr) {
      const auto start = std::chrono::steady_clock::now();
      connection = Connect(if_absent);
      // Connecting to a host that does not answer takes a whole timeout each
      // time.
      if (!connection.ok())
        backoff.Spend(std::chrono::steady_clock::now() - start);
    }
    Status status = connection.status();
    if (status.ok()) {
      if (*connection == nullptr) return std::optional<std::string>();
      StatusOr<std::string> reply =
          CallOn(**connection, method, request, if_absent);
      if (reply.ok()) {
        if (keep != nullptr) {
          *keep = *std::move(connection);
        } else {
          pool_.Put(*std::move(connection));
        }
        return std::optional(*std::move(reply));
      }
      status = reply.status();
      ++broken_calls;
    }
    // Even strict mode retries a broken call, as the daemon may have restarted.
    if ((settings_.is_strict && !connection.ok()) ||
        status.code() != CUBIND_ERROR_UNREACHABLE ||
        broken_calls > kMaxBrokenCalls || !backoff.Sleep()) {
      RETURN_IF_ERROR(Deadline::CheckThisThread());
      return status;
    }
    pool_.Clear();  // The idle connections are probably broken too.
  }
}

StatusOr<std::string> Client::CallOnce(const Method& method,
                                       std::string_view request) {
  std::unique_ptr<Connection> connection = pool_.Take();
  if (connection == nullptr) {
    ASSIGN_OR_RETURN(connection, Connect(IfAbsent::kAnswerEmpty));
  }
  if (connection == nullptr)
    return Status(CUBIND_ERROR_UNREACHABLE, "no daemon is running");
  ASSIGN_OR_RETURN(std::string reply, CallOn(*connection, method, request,
                                             IfAbsent::kAnswerEmpty));
  pool_.Put(std::move(connection));
  return reply;
}

StatusOr<std::unique_ptr<Connection>> Client::Connect(IfAbsent if_absent) {
  for (Backoff backoff(kReconnectTime);;) {
    ASSIGN_OR_RETURN(auto socket, FindOrStartDaemon(if_absent));
    if (socket == nullptr) return std::unique_ptr<Connection>();
    has_connected_ = true;
    ASSIGN_OR_RETURN(auto connection, Open(std::move(socket)));
    StatusOr<bool> is_usable = HandshakeAndAdopt(*connection, if_absent);
    if (is_usable.ok()) {
      if (!*is_usable) connection.reset();
      return connection;
    }
    const Status status = is_usable.status();
    // A provisional daemon may be giving way to this client or to another. That
    // is no failure, so even strict mode tries again.
    if (status.code() == CUBIND_ERROR_UNREACHABLE && !settings_.named_address &&
        backoff.Sleep()) {
      continue;
    }
    if (status.code() != CUBIND_ERROR_INCOMPATIBLE) return status;
    // The client does not stop the old daemon, because other jobs may be using
    // it.
    return Status(status.code(),
                  status.message() +
                      (settings_.named_address
                           ? "; use that daemon's release of cubind"
                           : "; `cubind stop` makes way for this release's"));
  }
}

StatusOr<std::unique_ptr<Socket>> Client::FindOrStartDaemon(
    IfAbsent if_absent) {
  ASSIGN_OR_RETURN(auto socket,
                   Socket::Connect(settings_.address, settings_.ping_timeout));
  if (socket != nullptr) return socket;
  if (settings_.named_address) {
    return Status(CUBIND_ERROR_UNREACHABLE,
                  "no daemon listens at " + settings_.address.text +
                      "; start one with `cubind serve`");
  }
  if (if_absent != IfAbsent::kStart) return socket;
  // Another provisional daemon would compete with the one that the job starts.
  if (!settings_.early_for.empty() && has_connected_) {
    return Status(CUBIND_ERROR_START_FAILED,
                  "the early start does not replace a daemon");
  }
  return StartDaemon(settings_);
}

StatusOr<bool> Client::HandshakeAndAdopt(Connection& connection,
                                         IfAbsent if_absent) const {
  ASSIGN_OR_RETURN(const DaemonInfo info, Handshake(connection, if_absent));
  // A client that names its daemon has no say in that daemon's settings.
  if (!info.is_provisional || settings_.named_address ||
      !settings_.early_for.empty()) {
    return true;
  }
  if (if_absent != IfAbsent::kStart) return false;
  ASSIGN_OR_RETURN(
      const bool gives_way,
      OfferAdoption(connection, DigestOfDaemonEnvironment(), if_absent));
  if (!gives_way) return true;
  return Status(CUBIND_ERROR_UNREACHABLE,
                "the provisional daemon at " + settings_.address.text +
                    " has other settings, and has not stopped");
}

StatusOr<bool> Client::OfferAdoption(Connection& connection,
                                     std::string_view environment_digest,
                                     IfAbsent if_absent) const {
  ASSIGN_OR_RETURN(const std::string reply,
                   CallOn(connection, kAdopt,
                          EncodeAdoptRequest(environment_digest), if_absent));
  return DecodeAdoptResponse(reply);
}

StatusOr<std::unique_ptr<Connection>> Client::Open(
    std::unique_ptr<Socket> socket) const {
  if (!settings_.token.empty() && !settings_.address.is_unix() &&
      !socket->is_local_tcp()) {
    return Status(CUBIND_ERROR_UNTRUSTED,
                  "the library has no TLS, so it sends no token to " +
                      settings_.address.text + ", which is another machine");
  }
  return std::make_unique<Connection>(std::move(socket), settings_.token);
}

StatusOr<DaemonInfo> Client::Handshake(Connection& connection,
                                       IfAbsent if_absent) const {
  ASSIGN_OR_RETURN(
      const std::string reply,
      CallOn(connection, kHandshake, EncodeHandshakeRequest(), if_absent));
  return DecodeHandshakeResponse(reply);
}

StatusOr<std::string> Client::CallOn(Connection& connection,
                                     const Method& method,
                                     std::string_view request,
                                     IfAbsent if_absent) const {
  const bool starts_daemon = if_absent == IfAbsent::kStart &&
                             !settings_.named_address &&
                             settings_.early_for.empty();
  auto reply =
      connection.Call(method, request, settings_.ping_timeout, starts_daemon);
  if (reply.ok()) return reply;
  std::string daemon = "the daemon at " + settings_.address.text;
  if (const pid_t pid = connection.socket().peer(); pid != 0) {
    daemon += " (process " + std::to_string(pid) + ")";
  }
  return reply.status().WithPrefix(daemon + ": ");
}

// This requires no handshake, so that it can stop a daemon of any release.
Status Client::StopAndWait(Connection& connection) const {
  pid_t pid = connection.socket().peer();
  // With socket activation the peer is systemd, so ask the daemon for its id.
  if (connection.socket().is_local_tcp() ||
      (pid != 0 && ProgramName(pid) != kDaemonName)) {
    if (auto info = Handshake(connection, IfAbsent::kAnswerEmpty); info.ok())
      pid = info->pid;
  }
  // The id may be from another PID namespace.
  if (ProgramName(pid) != kDaemonName) pid = 0;

  // If the daemon closes the connection instead of answering, it is exiting.
  const Status asked =
      CallOn(connection, kStop, "", IfAbsent::kAnswerEmpty).status();
  // A frozen daemon is signalled only if its id came from the kernel.
  if (asked.code() == CUBIND_ERROR_FROZEN && pid != 0 &&
      pid == connection.socket().peer() &&
      EndProcess(pid, settings_.ping_timeout)) {
    return {};
  }
  if (!asked.ok() && asked.code() != CUBIND_ERROR_UNREACHABLE) return asked;

  const auto gone = [&] {
    if (pid != 0) return HasExited(pid);
    auto socket = Socket::Connect(settings_.address, settings_.ping_timeout);
    return !socket.ok() || *socket == nullptr;
  };
  for (Backoff backoff(kStopTimeout); !gone();) {
    if (!backoff.Sleep()) return StillRunning(settings_.address);
  }
  return {};
}

}  // namespace cubind::client
