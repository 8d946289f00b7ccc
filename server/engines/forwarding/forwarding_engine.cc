#include "server/engines/forwarding/forwarding_engine.h"

#include <chrono>
#include <functional>
#include <future>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "proto/service.grpc.pb.h"
#include "server/common/failure.h"
#include "server/common/watchdog.h"

namespace cubind {
namespace {

// For a connection to be made, and for a ping to be answered.
constexpr int kTimeoutMilliseconds = 5000;
constexpr std::chrono::milliseconds kCancelPollInterval{100};

std::shared_ptr<grpc::Channel> Connect(const UpstreamOptions& options) {
  const remote::TlsOptions& tls = options.tls;
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // Ignore proxy variables, which come from whichever job started the daemon.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // A compile may take minutes, so only pings can detect a frozen daemon.
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  for (const char* name :
       {GRPC_ARG_KEEPALIVE_TIME_MS, GRPC_ARG_KEEPALIVE_TIMEOUT_MS,
        "grpc.http2.ping_timeout_ms", GRPC_ARG_MIN_RECONNECT_BACKOFF_MS,
        GRPC_ARG_MAX_RECONNECT_BACKOFF_MS}) {
    arguments.SetInt(name, kTimeoutMilliseconds);
  }
  if (!tls.server_name.empty())
    arguments.SetSslTargetNameOverride(tls.server_name);
  return grpc::CreateCustomChannel(
      "dns:///" + options.address,
      grpc::SslCredentials({tls.authorities, tls.key, tls.certificate}),
      arguments);
}

absl::Status CallFailure(const std::string& address,
                         const grpc::Status& status) {
  return Fail(Failure::KIND_TOOLCHAIN,
              absl::StrCat("the central daemon at ", address, ": ",
                           status.error_message()));
}

// Only Recover sees this error, which never reaches a client.
absl::Status ToolsDiffer() {
  return absl::FailedPreconditionError("the central daemon has other tools");
}

using OnDone = std::function<void(grpc::Status)>;

// Has `start` begin a call, and waits for it. The wait counts as progress,
// because the central daemon ends its own stalled calls, and pings show that it
// is alive.
grpc::Status AwaitCall(grpc::ClientContext& context,
                       absl::FunctionRef<void(OnDone)> start,
                       absl::FunctionRef<bool()> cancelled) {
  const auto done = std::make_shared<std::promise<grpc::Status>>();
  std::future<grpc::Status> result = done->get_future();
  start([done](grpc::Status status) { done->set_value(std::move(status)); });
  while (result.wait_for(kCancelPollInterval) != std::future_status::ready) {
    Watch::NoteProgress();
    if (cancelled()) context.TryCancel();
  }
  return result.get();
}

CompileResult ResultOf(v1::CompileResponse reply) {
  v1::Kernel& kernel = *reply.mutable_kernel();
  CompileResult result = {.engine = kernel.engine(),
                          .fallback_cause = kernel.fallback_cause(),
                          .origin = reply.origin()};
  result.kernel.mutable_binary()->swap(*kernel.mutable_binary());
  result.kernel.mutable_metadata_json()->swap(*kernel.mutable_metadata_json());
  result.kernel.mutable_warnings()->Swap(kernel.mutable_warnings());
  result.kernel.mutable_stages()->Swap(kernel.mutable_stages());
  return result;
}

}  // namespace

ForwardingEngine::ForwardingEngine(Engine& local, UpstreamOptions options)
    : local_(local),
      options_(std::move(options)),
      channel_(Connect(options_)) {}

absl::StatusOr<v1::CompileResponse> ForwardingEngine::Forward(
    v1::CompileRequest request, absl::FunctionRef<bool()> cancelled) {
  ++forwarded_;
  request.set_forwarded(true);
  request.clear_ir_key();  // Values stay with the daemon that knows the caller.
  grpc::ClientContext context;
  AddToken(context);
  v1::CompileResponse reply;
  const auto stub = v1::Compiler::NewStub(channel_);
  const auto start = [&](OnDone done) {
    stub->async()->Compile(&context, &request, &reply, std::move(done));
  };
  if (const grpc::Status status = AwaitCall(context, start, cancelled);
      !status.ok()) {
    return cancelled() ? absl::CancelledError("the caller left")
                       : CallFailure(options_.address, status);
  }
  if (reply.declined()) return Decline(reply.failure().cause().message());
  if (reply.has_failure()) return Fail(reply.failure());
  if (reply.origin() != v1::ORIGIN_COMPILED)
    reply.set_origin(v1::ORIGIN_REMOTE);
  return reply;
}

absl::StatusOr<Plan> ForwardingEngine::MakePlan(
    const v1::CompileRequest& request, const Identity& identity) {
  if (request.forwarded()) {
    return Fail(
        Failure::KIND_TOOLCHAIN,
        "the central daemon has an upstream too; name one that compiles");
  }
  absl::StatusOr<Plan> plan = local_.MakePlan(request, identity);
  // The central daemon may have a tool that this machine lacks.
  if (KindOf(plan.status()) == Failure::KIND_TOOLCHAIN) return ToolsDiffer();
  RETURN_IF_ERROR(plan.status());

  // The central daemon falls back by itself, and then reports another key.
  if (plan->fallback) plan->fallback->plan.compile = nullptr;
  plan->compile =
      [this, key = ToHex(plan->key), request = request](
          CompileContext& context) mutable -> absl::StatusOr<CompileResult> {
    request.add_emit("all");  // A cache entry holds every stage.
    ASSIGN_OR_RETURN(v1::CompileResponse reply, Forward(request, [&] {
                       return context.cancelled.load();
                     }));
    if (reply.key() != key) return ToolsDiffer();
    return ResultOf(std::move(reply));
  };
  return plan;
}

absl::StatusOr<v1::CompileResponse> ForwardingEngine::Recover(
    const absl::Status& error, const v1::CompileRequest& request,
    const Identity& identity, absl::FunctionRef<bool()> caller_left) {
  // A miss that may not be compiled can still be in the central cache.
  const bool is_refused_miss = absl::IsPermissionDenied(error) ||
                               KindOf(error) == Failure::KIND_NOT_CACHED;
  if (!is_refused_miss && error != ToolsDiffer()) return error;
  v1::CompileRequest copy = request;
  copy.set_cached_only(is_refused_miss || !MayCompile(request, identity));
  auto reply = Forward(std::move(copy), caller_left);
  if (is_refused_miss && !reply.ok()) return error;
  return reply;
}

void ForwardingEngine::Report(v1::StatsResponse& stats) const {
  local_.Report(stats);
  stats.set_forwarded(forwarded_);
}

v1::UpstreamCheckup ForwardingEngine::Examine(
    const Digest& native_fingerprint) {
  grpc::ClientContext context;
  AddToken(context);
  context.set_deadline(std::chrono::system_clock::now() +
                       2 * std::chrono::milliseconds(kTimeoutMilliseconds));
  v1::HandshakeRequest request;
  request.set_protocol(v1::PROTOCOL_CURRENT);
  request.set_describe_native(true);
  v1::HandshakeResponse response;
  const auto stub = v1::Compiler::NewStub(channel_);
  const auto start = [&](OnDone done) {
    stub->async()->Handshake(&context, &request, &response, std::move(done));
  };
  const grpc::Status status = AwaitCall(context, start, [] { return false; });
  v1::UpstreamCheckup checkup;
  checkup.set_address(AsUtf8(options_.address));
  if (!status.ok())
    checkup.set_trouble(CallFailure(options_.address, status).message());
  checkup.set_has_same_tools(response.native_fingerprint() ==
                             ToHex(native_fingerprint));
  return checkup;
}

void ForwardingEngine::AddToken(grpc::ClientContext& context) const {
  if (!options_.token.empty()) {
    context.AddMetadata("authorization", "Bearer " + options_.token);
  }
}

}  // namespace cubind
