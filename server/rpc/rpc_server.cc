#include "server/rpc/rpc_server.h"

#include <algorithm>
#include <chrono>
#include <climits>
#include <utility>

#include "compiler/limits.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/passive_listener.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/server_posix.h"
#include "server/engines/request/job.h"
#include "server/rpc/admin_service.h"
#include "server/rpc/compiler_service.h"
#include "server/rpc/interceptors.h"

namespace cubind {
namespace {

// This exceeds the sum of the fields' own limits, so that an oversized field
// gets a typed failure instead of gRPC's error.
constexpr int kMaxRequestBytes = kMaxIrBytes + kMaxLibraryBytes + (8 << 20);

// With this size a typical request fits in one frame, and its sender never
// waits for a window update.
constexpr int kWindowBytes = 4 << 20;

// Threads that stay between calls. With fewer, a burst keeps making new ones.
constexpr int kSpareThreads = 8;

// Threads beyond those of queued requests: for hits, claims and their waiters.
constexpr int kOtherThreads = 4096;

void TuneTransport(grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, kSpareThreads);
  // Clients ping while they wait, as often as they like.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  // The library reads nothing between calls, so it would not answer the pings
  // that size the window. The window is fixed instead.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES,
                             kWindowBytes);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kWindowBytes);
}

std::shared_ptr<grpc::ServerCredentials> Credentials(const TlsKeys& keys) {
  grpc::SslServerCredentialsOptions options(
      keys.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                             : GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = keys.client_ca;
  options.pem_key_cert_pairs = {{keys.key, keys.certificate}};
  return grpc::SslServerCredentials(options);
}

}  // namespace

struct RpcServer::Services {
  Services(const Common& common, Identity peer_identity,
           CallCounter& call_counter)
      : authorizer(common.policy, peer_identity, common.components.watchdog,
                   call_counter, Authorizer::Progress::kAsNoted),
        admin_authorizer(common.policy, std::move(peer_identity),
                         common.components.watchdog, call_counter,
                         Authorizer::Progress::kWhileRunning),
        compiler(common.components, authorizer, common.request_stop),
        admin(common.components, admin_authorizer) {}

  const Authorizer authorizer;
  const Authorizer
      admin_authorizer;  // An operator's call may scan the whole cache.
  CompilerService compiler;
  AdminService admin;
};

RpcServer::RpcServer(const Common& common, Identity peer_identity)
    : services_(std::make_unique<Services>(common, std::move(peer_identity),
                                           call_counter_)) {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  TuneTransport(builder);
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(
      std::min<int64_t>(int64_t{common.queue_limit} + kOtherThreads, INT_MAX)));
  if (const auto& keys = common.policy.tls) {
    builder.experimental().AddPassiveListener(Credentials(*keys), tls_);
  }
  builder.RegisterService(&services_->compiler);
  builder.RegisterService(&services_->admin);
  AddInterceptors(builder, call_counter_, services_->authorizer,
                  common.components.limits);
  server_ = builder.BuildAndStart();
  if (!server_) return;
  server_->GetHealthCheckService()->SetServingStatus(
      v1::Compiler::service_full_name(), true);
}

// A graceful shutdown would wait for idle clients to acknowledge it.
RpcServer::~RpcServer() {
  if (server_) server_->Shutdown(std::chrono::system_clock::now());
}

absl::Status RpcServer::Adopt(UniqueFd socket, bool is_tcp) {
  if (!server_) return absl::InternalError("gRPC cannot use the keys of tls");
  if (tls_ && is_tcp) return tls_->AcceptConnectedFd(socket.release());
  grpc::AddInsecureChannelFromFd(server_.get(), socket.release());
  return absl::OkStatus();
}

void RpcServer::BeginDrain() {
  services_->compiler.RefuseWork();
  if (server_) server_->GetHealthCheckService()->Shutdown();
}

}  // namespace cubind
