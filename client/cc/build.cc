#include "client/cc/build.h"

#include <sys/wait.h>
#include <unistd.h>

#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "base/stopwatch.h"
#include "client/cc/cause.h"
#include "client/cc/command.h"
#include "client/cc/digest_cache.h"
#include "client/cc/file_states.h"
#include "client/cc/host_driver.h"
#include "client/cc/large_values.h"
#include "client/cc/recorder.h"
#include "client/cc/result.h"
#include "client/cc/roots.h"
#include "client/cc/toolchain.h"
#include "client/cc/unit_client.h"
#include "client/cc/values.h"
#include "client/library/calls/client.h"
#include "client/library/discovery/settings.h"

namespace cubind::cc {
namespace {

// A path of manifests grows only when a unit's list of inputs changes.
constexpr int kMaxManifests = 32;
// A compiler, too, misses a change within this time of reading a file.
constexpr absl::Duration kQuickestBuild = absl::Milliseconds(100);

// Whether another launcher's compiler has started this one, as through a script
// in place of nvcc's host compiler. That launcher has a slot, so to wait for
// another could take for ever. A variable would not do, since scripts drop
// them.
bool IsNested() {
  for (pid_t pid = getppid(); pid > 0;) {
    // "PID (NAME) STATE PARENT ...", where the name may have any characters.
    const std::string line =
        ReadFile(absl::StrCat("/proc/", pid, "/stat")).value_or("");
    const size_t end = line.rfind(')');
    if (end == std::string::npos) return false;
    if (line.substr(0, end).ends_with(" (cubind-cc")) return true;
    const Words fields =
        absl::StrSplit(line.substr(end), absl::MaxSplits(' ', 3));
    if (fields.size() < 3 || !absl::SimpleAtoi(fields[2], &pid)) return false;
  }
  return false;
}

Finished FailWith(std::string message) {
  return {.wait_status = W_EXITCODE(1, 0), .err = std::move(message)};
}

// A command that is understood, on its way from keys to a result.
class Unit {
 public:
  // The references must outlive this.
  Unit(const Command& command, const HostDriver& host,
       client::Settings settings, const Reporter& reporter)
      : command_(command),
        host_(host),
        reporter_(reporter),
        digests_(FolderOf(settings.state_dir)),
        client_(std::move(settings)),
        daemon_(client_, command) {}

  absl::StatusOr<Finished> FindOrBuild() {
    absl::StatusOr<Finished> finished = FollowManifests();
    return absl::IsAborted(finished.status()) ? FollowManifests() : finished;
  }

 private:
  // Fails as Aborted if a file changed while this waited for a result.
  absl::StatusOr<Finished> FollowManifests() {
    const Stopwatch time;
    const bool may_build = !client::ForbidsBuilds();
    const Roots roots(command_);
    FileStates files(digests_);
    ASSIGN_OR_RETURN(std::string key,
                     CommandKey(command_, host_, roots, files));
    bool has_joined = false;
    for (int i = 0; i < kMaxManifests; ++i) {
      ASSIGN_OR_RETURN(
          std::optional<UnitClient::Found> found,
          may_build ? daemon_.FindOrClaim(key) : daemon_.Find(key));
      if (!found && may_build) return Build(key);
      if (!found) return Forbid(key);
      has_joined |= found->origin == CUBIND_ORIGIN_JOINED;
      ASSIGN_OR_RETURN(const std::optional<std::string> whole,
                       JoinParts(daemon_, std::move(found->value)));
      if (!whole) {
        key = KeyAfterLoss(key);
        continue;
      }
      ASSIGN_OR_RETURN(auto value, Decode(*whole));
      if (auto* result = std::get_if<Result>(&value)) {
        // An output that is newer than such a change would hide it from make.
        if (time.Elapsed() > kQuickestBuild && !files.AreAsSeen())
          return absl::AbortedError("a file changed during the wait");
        ASSIGN_OR_RETURN(Finished hit,
                         Deliver(std::move(*result), command_, roots));
        reporter_.NoteHit(client_, key,
                          has_joined ? CUBIND_ORIGIN_JOINED : found->origin,
                          found->build_time);
        return hit;
      }
      ASSIGN_OR_RETURN(key,
                       NextKey(key, std::get<Manifest>(value), roots, files));
    }
    return absl::ResourceExhaustedError("the unit has too many manifests");
  }

  // Needs the claim on `key`. Fails only if the compiler could not be run.
  absl::StatusOr<Finished> Build(std::string key) {
    const Stopwatch time;
    Recorder recorder(command_, digests_);
    ASSIGN_OR_RETURN(Child child, Child::Start(recorder.CompilerCommand(host_),
                                               WithoutFlagVariables()));
    absl::Status stored = recorder.FindInputs(host_);
    // Nobody should wait for a result that will not be stored.
    if (!stored.ok()) daemon_.GiveUpClaim();
    ASSIGN_OR_RETURN(Finished compiler, child.Wait());
    if (compiler.wait_status != 0 && !stored.ok())
      stored = Refusal(Cause::kCompilerFailed, stored.message());
    if (stored.ok()) stored = Store(recorder, key, compiler, time.Elapsed());
    daemon_.ReleaseClaimAndSlot();
    reporter_.NoteBuild(client_, {key, recorder.DescribeInputs()},
                        time.Elapsed(), stored);
    return compiler;
  }

  // Changes `key` to the result's, which is the one that later hits report.
  absl::Status Store(Recorder& recorder, std::string& key,
                     const Finished& compiler, absl::Duration build_time) {
    ASSIGN_OR_RETURN(const std::vector<KeyedValue> values,
                     recorder.Finish(key, compiler));
    for (const KeyedValue& each : values)
      RETURN_IF_ERROR(StoreInParts(daemon_, each.key, each.value, build_time));
    key = values.front().key;
    return absl::OkStatus();
  }

  // Runs only the preprocessor, to say what differs from an earlier build.
  Finished Forbid(const std::string& key) {
    Recorder recorder(command_, digests_);
    if (const absl::Status found = recorder.FindInputs(host_); !found.ok()) {
      return FailWith(reporter_.NoteForbidden(
          absl::StrCat("it could not be stored, since ", found.message())));
    }
    return FailWith(reporter_.NoteForbiddenBuild(
        client_, {key, recorder.DescribeInputs()}));
  }

  const Command& command_;
  const HostDriver& host_;
  const Reporter& reporter_;
  const DigestCache digests_;
  client::Client client_;
  UnitClient daemon_;
};

absl::StatusOr<Finished> ParseAndAsk(const Words& words, Reporter& reporter) {
  ASSIGN_OR_RETURN(const Command command, ParseCommand(words));
  if (IsNested())
    return Refusal(Cause::kNested, "another build's compiler started it");
  ASSIGN_OR_RETURN(const HostDriver host,
                   DescribeHostDriver(command, SearchPathOf(command)));
  reporter.SetUnit(UnitName(command));
  auto settings = client::ResolveSettings({});
  if (!settings.ok())
    return absl::UnavailableError(settings.status().message());
  return Unit(command, host, *std::move(settings), reporter).FindOrBuild();
}

}  // namespace

absl::StatusOr<Finished> FindOrBuild(const Words& words, Reporter& reporter) {
  absl::StatusOr<Finished> finished = ParseAndAsk(words, reporter);
  if (finished.ok() || !client::ForbidsBuilds() ||
      HasCause(finished.status(), Cause::kNotOneUnit)) {
    return finished;
  }
  return FailWith(reporter.NoteForbidden(finished.status().message()));
}

}  // namespace cubind::cc
