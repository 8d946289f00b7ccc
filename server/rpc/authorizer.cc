#include "server/rpc/authorizer.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "grpc/grpc.h"
#include "grpc/grpc_security_constants.h"
#include "server/workers/process/procfs.h"
#include "spdlog/spdlog.h"

namespace cubind {
namespace {

constexpr absl::Duration kDefaultStallLimit = absl::Seconds(10);
// A healthy cache may wait a second for eviction, and as long for its tier.
constexpr absl::Duration kShortestStallLimit = absl::Seconds(3);

std::optional<std::string_view> Header(const grpc::ServerContextBase& context,
                                       const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return std::nullopt;
  return std::string_view(found->second.data(), found->second.size());
}

// gRPC ends the handshake of a client whose certificate it cannot verify.
std::vector<std::string> CertificateNames(
    const grpc::ServerContextBase& context) {
  std::vector<std::string> names;
  for (const char* property :
       {GRPC_X509_CN_PROPERTY_NAME, GRPC_X509_SAN_PROPERTY_NAME}) {
    for (const auto& name :
         context.auth_context()->FindPropertyValues(property)) {
      names.emplace_back(name.data(), name.size());
    }
  }
  return names;
}

std::optional<pid_t> VisiblePid(std::string_view process) {
  static const std::string here = absl::StrCat(PidNamespace(), ":");
  pid_t pid = 0;
  if (absl::ConsumePrefix(&process, here) && absl::SimpleAtoi(process, &pid)) {
    return pid;
  }
  return std::nullopt;
}

absl::Duration StallLimit(const grpc::ServerContext& context) {
  const auto text = Header(context, "cubind-stall-limit-ms");
  uint32_t milliseconds = 0;
  if (!text || !absl::SimpleAtoi(*text, &milliseconds))
    return kDefaultStallLimit;
  return std::max(absl::Milliseconds(milliseconds), kShortestStallLimit);
}

// Unlike ServerContext::TryCancel, this tells the client why.
void AnswerAsStalled(grpc::ServerContext& context, std::string_view action,
                     absl::Duration time) {
  const std::string message = absl::StrCat(
      action, " has been stuck for ", absl::FormatDuration(time),
      "; the file system of the cache or of a tool may have stalled");
  grpc_call_cancel_with_status(context.c_call(), GRPC_STATUS_DEADLINE_EXCEEDED,
                               message.c_str(), /*reserved=*/nullptr);
}

}  // namespace

grpc::Status Authorizer::Serve(
    grpc::ServerContext& context, Role role, std::string_view action,
    absl::FunctionRef<absl::Status(const Caller&)> handle) const {
  const absl::Duration limit = StallLimit(context);
  bool has_stalled = false;
  absl::Status status;
  {
    const Watch watch(watchdog_, [&](absl::Duration time) {
      if (time < limit || std::exchange(has_stalled, true)) return;
      AnswerAsStalled(context, action, time);
      call_counter_.CallStalled();
    });
    std::optional<Watch::LongWork> long_work;
    if (progress_ == Progress::kWhileRunning) long_work.emplace();
    const absl::StatusOr<Caller> caller = Identify(context);
    status = caller.ok() ? caller->identity.RequireRole(role, action)
                         : caller.status();
    if (!status.ok()) spdlog::info("refused: {}", status.message());
    if (status.ok()) status = handle(*caller);
  }
  if (has_stalled) call_counter_.StalledHandlerReturned();
  // Abseil's codes are gRPC's.
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message())};
}

absl::StatusOr<Caller> Authorizer::Identify(
    const grpc::ServerContextBase& context) const {
  constexpr std::string_view kScheme = "Bearer ";
  std::optional<std::string_view> token = Header(context, "authorization");
  if (token) {
    if (!absl::StartsWithIgnoreCase(*token, kScheme)) {
      return absl::UnauthenticatedError(
          "the authorization header is not \"Bearer TOKEN\"");
    }
    token->remove_prefix(kScheme.size());
  }
  Caller caller;
  ASSIGN_OR_RETURN(caller.identity,
                   policy_.OfCall(peer_identity_, token,
                                  policy_.tls ? CertificateNames(context)
                                              : std::vector<std::string>()));
  const auto process = Header(context, "cubind-process");
  caller.process = process ? std::string(*process) : context.peer();
  caller.pid = VisiblePid(caller.process);
  caller.starts_daemon = Header(context, "cubind-starts-daemon") == "1";
  return caller;
}

}  // namespace cubind
