#include "client/cc/build.h"

#include <optional>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "client/cc/recorder.h"
#include "client/cc/toolchain.h"

namespace cubind::cc {
namespace {

absl::Status StoreResult(Recorder& recorder, const std::string& key,
                         const Finished& compiler, client::Client& client) {
  ASSIGN_OR_RETURN(const std::vector<KeyedValue> values,
                   recorder.Finish(key, compiler));
  for (const KeyedValue& each : values) {
    const auto stored = client.Store(each.key, each.value);
    if (!stored.ok()) return absl::UnavailableError(stored.status().message());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Built> BuildAndStore(
    const Command& command, const HostDriver& host, const DigestCache& digests,
    client::Client& client, const std::string& key, client::Claim claim) {
  std::optional<client::Claim> held(std::move(claim));
  Recorder recorder(command, digests);
  // The compiler gets the flags that were keyed, even if a response file has
  // changed since.
  Words words = {command.compiler};
  Append(words, command.arguments);
  ASSIGN_OR_RETURN(Child child, Child::Start(words, WithoutFlagVariables()));
  Built built = {.stored = recorder.FindInputs(host)};
  // Nobody should wait for a result that will not be stored.
  if (!built.stored.ok()) held.reset();
  ASSIGN_OR_RETURN(built.compiler, child.Wait());
  if (built.stored.ok())
    built.stored = StoreResult(recorder, key, built.compiler, client);
  return built;
}

}  // namespace cubind::cc
