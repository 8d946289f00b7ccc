#include "server/transport/service.h"

#include <cuda.h>
#include <unistd.h>

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/version.h"
#include "compiler/target.h"

namespace cubind {
namespace {

grpc::Status ToGrpc(const absl::Status& status) {
  // Abseil's codes are gRPC's.
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message())};
}

grpc::Status Stopping() {
  return {grpc::StatusCode::UNAVAILABLE, "the daemon is stopping"};
}

grpc::Status Answer(absl::StatusOr<Claims::Value> value,
                    v1::ValueResponse& response) {
  if (!value.ok()) return ToGrpc(value.status());
  if (*value) response.set_value(**std::move(value));
  return grpc::Status::OK;
}

}  // namespace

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
  response->set_cuda_version(CUDA_VERSION);
  if (request->describe_native()) {
    const absl::StatusOr<Digest> fingerprint = core_.NativeFingerprint();
    if (!fingerprint.ok()) return ToGrpc(fingerprint.status());
    response->set_native_fingerprint(ToHex(*fingerprint));
  }
  return grpc::Status::OK;
}

grpc::Status CompilerService::Compile(grpc::ServerContext* context,
                                      const v1::CompileRequest* request,
                                      v1::CompileResponse* response) {
  if (draining_) return Stopping();
  absl::StatusOr<v1::CompileResponse> reply = core_.Compile(
      *request, identity_, [context] { return context->IsCancelled(); });
  if (!reply.ok()) return ToGrpc(reply.status());
  *response = *std::move(reply);
  return grpc::Status::OK;
}

grpc::Status CompilerService::Find(grpc::ServerContext*,
                                   const v1::FindRequest* request,
                                   v1::ValueResponse* response) {
  return Answer(core_.claims().Find(identity_, request->key()), *response);
}

grpc::Status CompilerService::Claim(
    grpc::ServerContext* context, const v1::FindRequest* request,
    grpc::ServerWriter<v1::ValueResponse>* writer) {
  if (draining_) return Stopping();
  v1::ValueResponse response;
  const grpc::Status status =
      Answer(core_.claims().Claim(
                 identity_, request->key(), [&] { writer->Write(response); },
                 [&] { return draining_ || context->IsCancelled(); }),
             response);
  if (response.has_value()) writer->WriteLast(response, {});
  return draining_ && !status.ok() ? Stopping() : status;
}

grpc::Status CompilerService::Store(grpc::ServerContext*,
                                    const v1::StoreRequest* request,
                                    v1::ValueResponse* response) {
  return Answer(
      core_.claims().Store(identity_, request->key(), request->value()),
      *response);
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
