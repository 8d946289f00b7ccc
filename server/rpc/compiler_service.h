#ifndef CUBIND_SERVER_RPC_COMPILER_SERVICE_H_
#define CUBIND_SERVER_RPC_COMPILER_SERVICE_H_

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <functional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/cuda_version.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/version.h"
#include "compiler/target/targets.h"
#include "proto/service.grpc.pb.h"
#include "server/rpc/authorizer.h"
#include "server/rpc/components.h"

namespace cubind {

// Implements proto/service.proto for the connections of one identity.
//
// The handlers block, each on a thread of its own that gRPC provides. So a slow
// disk, tool or compile delays only the calls that need it.
class CompilerService final : public v1::Compiler::Service {
 public:
  // `request_stop` must not block. The references must outlive this.
  CompilerService(Components& components, const Authorizer& authorizer,
                  std::function<void()> request_stop)
      : components_(components),
        authorizer_(authorizer),
        request_stop_(std::move(request_stop)) {}

  // Ends the claims. From now on, Compile and Claim answer UNAVAILABLE.
  void RefuseWork() { draining_ = true; }

  grpc::Status Handshake(grpc::ServerContext* context,
                         const v1::HandshakeRequest* request,
                         v1::HandshakeResponse* response) override {
    return authorizer_.Serve(
        *context, Role::kRead, "using this daemon", [&](const Caller& caller) {
          if (caller.identity.is_owner) CompareVariables(*request, *response);
          return Describe(components_, *request, *response);
        });
  }

  grpc::Status Adopt(grpc::ServerContext* context,
                     const v1::AdoptRequest* request,
                     v1::AdoptResponse* response) override {
    const auto adopt = [&](const Caller&) {
      response->set_gives_way(GivesWayTo(request->environment_digest()));
      return absl::OkStatus();
    };
    return authorizer_.Serve(*context, Role::kAdminister, "adopting the daemon",
                             adopt);
  }

  grpc::Status Compile(grpc::ServerContext* context,
                       const v1::CompileRequest* request,
                       v1::CompileResponse* response) override {
    const auto compile =
        [&](const Caller& caller) -> absl::StatusOr<v1::CompileResponse> {
      if (draining_ || GivesWayTo(kUnknownEnvironment)) return Stopping();
      const auto left = [context] { return context->IsCancelled(); };
      auto reply = components_.handler.Compile(*request, caller, left);
      const bool tool_failed =
          reply.ok() && reply->failure().kind() == v1::Failure::KIND_TOOLCHAIN;
      if (tool_failed && components_.limits.ShouldRetry(caller))
        return Stopping();
      return reply;
    };
    return authorizer_.Serve(*context, Role::kRead, "asking for a kernel",
                             *response, compile);
  }

  grpc::Status Prepare(grpc::ServerContext* context,
                       const v1::PrepareRequest* request,
                       v1::PrepareResponse*) override {
    const auto prepare = [&](const Caller& caller) {
      const auto left = [&] { return draining_ || context->IsCancelled(); };
      if (!components_.forwarding)
        components_.engines.Prepare(*request, caller.identity, left);
      return absl::OkStatus();
    };
    return authorizer_.Serve(*context, Role::kCompile, "starting workers",
                             prepare);
  }

  grpc::Status Find(grpc::ServerContext* context,
                    const v1::FindRequest* request,
                    v1::ValueResponse* response) override {
    const auto find = [&](const Caller& caller) {
      if (request->has_build())
        return components_.builds.Find(caller.identity, *request, *response);
      v1::Origin origin = v1::ORIGIN_UNSPECIFIED;
      auto value = components_.storage.claims().Find(caller.identity,
                                                     request->key(), &origin);
      response->set_origin(origin);
      return SetValue(std::move(value), *response);
    };
    return authorizer_.Serve(*context, Role::kRead, "asking for a value", find);
  }

  grpc::Status Claim(grpc::ServerContext* context,
                     const v1::FindRequest* request,
                     grpc::ServerWriter<v1::ValueResponse>* writer) override {
    const auto claim = [&](const Caller& caller) {
      if (draining_ || GivesWayTo(kUnknownEnvironment)) return Stopping();
      v1::ValueResponse response;
      const auto granted = [&] { writer->Write(response); };
      const auto left = [&] { return draining_ || context->IsCancelled(); };
      v1::Origin origin = v1::ORIGIN_UNSPECIFIED;
      const absl::Status status =
          request->has_build()
              ? components_.builds.Claim(caller, *request, granted, left,
                                         response)
              : SetValue(components_.storage.claims().Claim(
                             caller, *request, granted, left, &origin),
                         response);
      if (!request->has_build()) response.set_origin(origin);
      response.set_ask_again(absl::IsAborted(status));
      if (response.has_value() || response.ask_again()) {
        writer->WriteLast(response, {});
        return absl::OkStatus();
      }
      return draining_ && !status.ok() ? Stopping() : status;
    };
    const Role role = request->has_build() ? Role::kRead : Role::kCompile;
    return authorizer_.Serve(*context, role, "a claim", claim);
  }

  grpc::Status Store(grpc::ServerContext* context,
                     const v1::StoreRequest* request,
                     v1::ValueResponse* response) override {
    const auto store = [&](const Caller& caller) {
      if (request->is_early() &&
          components_.provisional.Hold(caller.identity, *request)) {
        response->set_value(request->value());
        return absl::OkStatus();
      }
      if (GivesWayTo(kUnknownEnvironment)) return Stopping();
      return SetValue(
          components_.storage.claims().Store(caller.identity, *request),
          *response);
    };
    return authorizer_.Serve(*context, Role::kCompile, "storing a value",
                             store);
  }

  grpc::Status Heartbeat(grpc::ServerContext* context,
                         const v1::HeartbeatRequest* request,
                         v1::HeartbeatResponse*) override {
    const auto note = [&](const Caller& caller) {
      components_.builds.NoteHeartbeat(caller.identity, *request);
      return absl::OkStatus();
    };
    return authorizer_.Serve(*context, Role::kRead, "a heartbeat", note);
  }

  grpc::Status Report(grpc::ServerContext* context,
                      const v1::WorkReport* request,
                      v1::ReportResponse* response) override {
    const auto add = [&](const Caller& caller) {
      return components_.reports.Add(caller, *request);
    };
    return authorizer_.Serve(*context, Role::kRead, "a report", *response, add);
  }

  grpc::Status Stats(grpc::ServerContext* context, const v1::StatsRequest*,
                     v1::StatsResponse* response) override {
    return authorizer_.Serve(
        *context, Role::kRead, "asking for counts", *response,
        [&](const Caller&) { return components_.Stats(); });
  }

  grpc::Status Stop(grpc::ServerContext* context, const v1::StopRequest*,
                    v1::StopResponse*) override {
    const auto stop = [&](const Caller&) {
      request_stop_();
      return absl::OkStatus();
    };
    return authorizer_.Serve(*context, Role::kAdminister, "stopping the daemon",
                             stop);
  }

 private:
  // That of a client that has not called Adopt, as one of an earlier release.
  static constexpr std::string_view kUnknownEnvironment = "";

  // Stops a provisional daemon that was started with another environment.
  bool GivesWayTo(std::string_view environment_digest) {
    if (components_.provisional.Adopt(environment_digest)) return false;
    request_stop_();
    return true;
  }

  static absl::Status Stopping() {
    return absl::UnavailableError("the daemon is stopping");
  }

  static absl::Status SetValue(absl::StatusOr<Claims::Value> value,
                               v1::ValueResponse& response) {
    RETURN_IF_ERROR(value.status());
    if (*value) response.set_value(**std::move(value));
    return absl::OkStatus();
  }

  static void CompareVariables(const v1::HandshakeRequest& request,
                               v1::HandshakeResponse& response) {
    for (const v1::Input& variable : request.variables()) {
      const char* ours = std::getenv(variable.name().c_str());
      if (ours == nullptr || ours != variable.value())
        response.add_differing_variables(AsUtf8(variable.name()));
    }
  }

  static absl::Status Describe(Components& components,
                               const v1::HandshakeRequest& request,
                               v1::HandshakeResponse& response) {
    if (request.protocol() != v1::PROTOCOL_CURRENT) {
      return absl::FailedPreconditionError(
          absl::StrCat("the client speaks protocol ", request.protocol(),
                       ", but the daemon (cubind ", kVersion, ", process ",
                       getpid(), ") speaks protocol ", v1::PROTOCOL_CURRENT));
    }
    response.set_protocol(v1::PROTOCOL_CURRENT);
    response.set_version(kVersion);
    response.set_pid(getpid());
    response.set_is_provisional(components.provisional.is_provisional());
    for (const Target& target : kTargets) response.add_archs(target.arch);
    response.set_cuda_version(kBuiltInCudaVersion);
    if (request.describe_native()) {
      ASSIGN_OR_RETURN(const Digest fingerprint,
                       components.engines.NativeFingerprint());
      response.set_native_fingerprint(ToHex(fingerprint));
    }
    return absl::OkStatus();
  }

  Components& components_;
  const Authorizer& authorizer_;
  const std::function<void()> request_stop_;
  std::atomic<bool> draining_ = false;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_RPC_COMPILER_SERVICE_H_
