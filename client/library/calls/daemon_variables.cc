#include "client/library/calls/daemon_variables.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <string_view>

#include "client/library/calls/client.h"
#include "client/library/calls/upb_support.h"
#include "client/library/support/deadline.h"

namespace cubind::client {
namespace {

constexpr Method kCompare = {.path = "/cubind.v1.Compiler/Handshake",
                             .is_quick = true};
constexpr Milliseconds kCompareTimeout{1000};

bool ConfiguresDaemon(std::string_view name) {
  constexpr std::string_view kPrefixes[] = {
      "CUBIND_BUILD_MEMORY", "CUBIND_CACHE_ENTRIES",
      "CUBIND_CACHE_SIZE",   "CUBIND_CUDA_BUILD_MEMORY",
      "CUBIND_LOG_FORMAT",   "CUBIND_METRICS_ADDRESS",
      "CUBIND_REMOTE",       "CUBIND_SANDBOX",
      "CUBIND_SEED_DIRS",    "CUBIND_TENANT",
      "CUBIND_UPSTREAM",     "CUBIND_WORKER_MEMORY_BUDGET"};
  // Credentials are left out, since each job may get temporary ones.
  if (name.starts_with("AWS_ENDPOINT_URL") || name == "AWS_REGION" ||
      name == "AWS_PROFILE") {
    return Variable("CUBIND_REMOTE").starts_with("s3://");
  }
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) {
    return name.starts_with(prefix);
  });
}

std::map<std::string, std::string> DaemonVariables() {
  std::map<std::string, std::string> variables;
  for (char** next = environ; next != nullptr && *next != nullptr; ++next) {
    const std::string_view entry = *next;
    const std::string name(entry.substr(0, entry.find('=')));
    if (entry.size() > name.size() + 1 && ConfiguresDaemon(name))
      variables[name] = entry.substr(name.size() + 1);
  }
  return variables;
}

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
