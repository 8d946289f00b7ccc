#include "server/transport/service.h"

#include <unistd.h>

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/version.h"
#include "compiler/target.h"

namespace cubind {

CompilerService::CompilerService(Core& core, Identity identity,
                                 std::function<void()> request_stop)
    : core_(core),
      identity_(identity),
      request_stop_(std::move(request_stop)) {}

grpc::Status CompilerService::Handshake(grpc::ServerContext*,
                                        const v1::HandshakeRequest* request,
                                        v1::HandshakeResponse* response) {
  if (request->protocol() != v1::PROTOCOL_CURRENT) {
    return {grpc::StatusCode::FAILED_PRECONDITION,
            absl::StrCat("the client speaks protocol ", request->protocol(),
                         ", but the daemon (cubind ", kVersion, ", process ",
                         getpid(), ") speaks protocol ", v1::PROTOCOL_CURRENT)};
  }
  response->set_protocol(v1::PROTOCOL_CURRENT);
  response->set_version(kVersion);
  response->set_pid(getpid());
  for (const Target& target : kTargets) response->add_archs(target.arch);
  return grpc::Status::OK;
}

grpc::Status CompilerService::Compile(grpc::ServerContext* context,
                                      const v1::CompileRequest* request,
                                      v1::CompileResponse* response) {
  if (draining_)
    return {grpc::StatusCode::UNAVAILABLE, "the daemon is stopping"};
  absl::StatusOr<v1::CompileResponse> reply = core_.Compile(
      *request, identity_, [context] { return context->IsCancelled(); });
  if (!reply.ok()) {
    // Abseil's codes are gRPC's.
    return {static_cast<grpc::StatusCode>(reply.status().code()),
            std::string(reply.status().message())};
  }
  *response = *std::move(reply);
  return grpc::Status::OK;
}

grpc::Status CompilerService::Stats(grpc::ServerContext*,
                                    const v1::StatsRequest*,
                                    v1::StatsResponse* response) {
  *response = core_.Stats();
  return grpc::Status::OK;
}

grpc::Status CompilerService::Stop(grpc::ServerContext*, const v1::StopRequest*,
                                   v1::StopResponse*) {
  request_stop_();
  return grpc::Status::OK;
}

}  // namespace cubind
