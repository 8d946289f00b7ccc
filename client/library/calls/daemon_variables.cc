#include "client/library/calls/daemon_variables.h"

#include <map>

#include "client/library/calls/client.h"
#include "client/library/calls/upb_support.h"
#include "client/library/discovery/daemon_environment.h"
#include "client/library/support/deadline.h"

namespace cubind::client {
namespace {

constexpr Method kCompare = {.path = "/cubind.v1.Compiler/Handshake",
                             .is_quick = true};
constexpr Milliseconds kCompareTimeout{1000};

}  // namespace

std::vector<std::string> VariablesThatDaemonIgnores(const Settings& settings) {
  const std::map<std::string, std::string> variables = DaemonVariables();
  if (variables.empty() || settings.named_address) return {};
  const auto arena = NewArena();
  auto* request = Allocated(cubind_v1_HandshakeRequest_new(arena.get()));
  cubind_v1_HandshakeRequest_set_protocol(request, cubind_v1_PROTOCOL_CURRENT);
  for (const auto& [name, value] : variables) {
    auto* variable = Allocated(
        cubind_v1_HandshakeRequest_add_variables(request, arena.get()));
    cubind_v1_Input_set_name(variable, View(name));
    cubind_v1_Input_set_value(variable, View(value));
  }

  const Deadline limit(kCompareTimeout);
  const Deadline::Scope scope(limit);
  StatusOr<std::string> reply = Client(settings).CallOnce(
      kCompare,
      Serialize(request, cubind_v1_HandshakeRequest_serialize, arena.get()));
  if (!reply.ok()) return {};
  const auto* response = cubind_v1_HandshakeResponse_parse(
      reply->data(), reply->size(), arena.get());
  if (response == nullptr) return {};
  std::vector<std::string> names;
  for (const upb_StringView name :
       Repeated(response, cubind_v1_HandshakeResponse_differing_variables)) {
    names.push_back(Copy(name));
  }
  return names;
}

Status CheckDaemonVariables(const Settings& settings) {
  std::string names;
  for (const std::string& name : VariablesThatDaemonIgnores(settings))
    names += (names.empty() ? "" : " and ") + name;
  if (names.empty()) return {};
  return {CUBIND_ERROR_INCOMPATIBLE,
          "the running daemon was started without your " + names +
              "; to apply your settings, run `cubind stop` first"};
}

}  // namespace cubind::client
