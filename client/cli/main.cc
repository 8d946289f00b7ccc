// The `cubind` program. Every job starts through it, so it links only libc, and
// leaves the commands that need Protobuf or the cache's code to cubind-admin.
#include "client/cli/command_line/parser.h"
#include "client/cli/commands.h"
#include "client/cli/run/child.h"

namespace cubind::cli {
namespace {

StatusOr<bool> Run(const Flags& flags, int argc, char** argv) {
  if (flags.command == "--version") return PrintVersion();
  if (flags.command == "compile") return Compile(flags.compile);
  if (flags.command == "link") return Link(flags);
  if (flags.command == "disasm") return PrintSass(flags);
  if (flags.command == "cc") return ExecLauncher(flags.arguments);
  if (flags.command == "serve") return Serve(flags);
  if (flags.command == "stop") return Stop();
  if (flags.command == "stats" && flags.as_json) return PrintStatsAsJson();
  if (flags.command != "run") return ExecAdmin({argv + 1, argv + argc});
  ASSIGN_OR_RETURN(const int wait_status, RunJob(flags));
  ExitLike(wait_status);
}

}  // namespace
}  // namespace cubind::cli

int main(int argc, char** argv) {
  return cubind::cli::ParseAndRun(argc, argv, [&](const auto& flags) {
    return cubind::cli::Run(flags, argc, argv);
  });
}
