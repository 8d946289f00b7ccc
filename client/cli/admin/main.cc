// cubind-admin, which `cubind` runs for the operator's commands.
#include "client/cli/admin/commands.h"
#include "client/cli/command_line/parser.h"

namespace cubind::admin {
namespace {

absl::StatusOr<bool> Run(const Flags& flags) {
  const std::string_view command = flags.command;
  if (command == "stats") return PrintStats();
  if (command == "cache ls")
    return ListCache(flags.kernel, flags.includes_shared_tier);
  if (command == "cache forget") return ForgetEntries(flags.arguments);
  if (command == "cache push") return PushEntries(flags);
  if (command == "cache pull") return PullEntries(flags);
  if (command == "cache export") return ExportCache(flags);
  if (command == "cache import") return ImportCache(flags.arguments);
  if (command == "cache verify") return Verify(flags.arguments, flags.repairs);
  if (command == "cache prune") return PruneCache(flags);
  if (command == "cache purge") return PurgeCache();
  if (command == "warm") return Warm(flags.arguments, flags.jobs);
  if (command == "inspect") return Inspect(flags.arguments);
  if (command == "explain") return Explain(flags.kernel, flags.last);
  if (command == "trace") return WriteTrace(flags);
  if (command == "report") return WriteReport(flags);
  if (command == "doctor") return Doctor();
  return absl::InvalidArgumentError("run this command with `cubind`");
}

cli::StatusOr<bool> RunAndConvertStatus(const Flags& flags) {
  const absl::StatusOr<bool> result = Run(flags);
  if (result.ok()) return *result;
  return cli::Status(absl::IsInvalidArgument(result.status())
                         ? CUBIND_ERROR_INVALID_ARGUMENT
                         : CUBIND_ERROR_INTERNAL,
                     std::string(result.status().message()));
}

}  // namespace
}  // namespace cubind::admin

int main(int argc, char** argv) {
  return cubind::cli::ParseAndRun(argc, argv,
                                  cubind::admin::RunAndConvertStatus);
}
