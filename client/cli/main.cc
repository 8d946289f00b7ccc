// The command line of `cubind`.
#include <algorithm>
#include <exception>
#include <iostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "CLI/CLI.hpp"
#include "client/cli/admin_commands.h"
#include "client/cli/child.h"
#include "client/cli/commands.h"
#include "client/cli/flags.h"
#include "client/cli/subcommands.h"

namespace cubind::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

// Takes the job off "cubind run [FLAG...] [--] JOB". It bypasses the parser,
// which would take some of its words for flags or subcommands, and split those
// that look like lists.
std::vector<std::string> TakeJob(std::span<char*>& words) {
  if (words.size() < 2 || words[1] != std::string_view("run")) return {};
  for (size_t i = 2; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (word == "--record") ++i;
    if (word.starts_with('-') && word != "--") continue;
    const std::span<char*> job = words.subspan(word == "--" ? i + 1 : i);
    words = words.first(i);
    return {job.begin(), job.end()};
  }
  return {};
}

int ExitStatus(const Status& status) {
  if (status.ok()) return 0;
  std::cerr << "cubind: " << status.message() << '\n';
  return status.code() == CUBIND_ERROR_INVALID_ARGUMENT ? kWrongUsage : kFailed;
}

int Run(int argc, char** argv) {
  std::span words(argv, argv + argc);
  if (words.size() > 1 &&
      std::ranges::count(kAdminCommands, words[1], &AdminCommand::name)) {
    return ExitStatus(Delegate({words.begin() + 1, words.end()}));
  }
  RunFlags run_flags = {TakeJob(words)};

  CLI::App app("Compiles GPU kernels through a caching daemon.", "cubind");
  app.set_version_flag(
      "--version", VersionReport,
      "Show the release, and the toolchains that it has or finds");
  app.footer(
      "Example: cubind run -- python train.py\n`cubind COMMAND --help` has an "
      "example of each.");
  app.require_subcommand(0, 1);
  CompileFlags compile_flags;
  LinkFlags link_flags;
  DisasmFlags disasm_flags;
  ServeFlags serve_flags;
  const CLI::App* compile = AddCompile(app, compile_flags);
  const CLI::App* link = AddLink(app, link_flags);
  const CLI::App* disasm = AddDisasm(app, disasm_flags);
  const CLI::App* run = AddRun(app, run_flags);
  const CLI::App* serve = AddServe(app, serve_flags);
  const CLI::App* stop =
      app.add_subcommand("stop",
                         "Stop the daemon, and wait until it has exited")
          ->footer("Example: cubind stop");
  CLI::App* stats =
      app.add_subcommand("stats",
                         "Show what the daemon has done since it started")
          ->footer("Example: cubind stats --json");
  const CLI::Option* json = stats->add_flag("--json", "Print one JSON object");
  for (const auto& [name, summary] : kAdminCommands) {
    app.add_subcommand(std::string(name), summary);
  }
  try {
    app.parse(static_cast<int>(words.size()), words.data());
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }

  if (compile->parsed()) {
    StatusOr<bool> all_written = Compile(compile_flags);
    if (!all_written.ok()) return ExitStatus(all_written.status());
    return *all_written ? 0 : kFailed;
  }
  if (run->parsed()) {
    StatusOr<int> wait_status = RunJob(run_flags);
    if (!wait_status.ok()) return ExitStatus(wait_status.status());
    ExitLike(*wait_status);
  }
  if (link->parsed()) return ExitStatus(Link(link_flags));
  if (disasm->parsed()) return ExitStatus(PrintSass(disasm_flags));
  if (serve->parsed()) return ExitStatus(Serve(serve_flags));
  if (stop->parsed()) return ExitStatus(Stop());
  if (stats->parsed()) {
    return ExitStatus(json->empty() ? Delegate({"stats"}) : PrintStatsAsJson());
  }
  std::cerr << app.help();
  return kWrongUsage;
}

}  // namespace
}  // namespace cubind::cli

int main(int argc, char** argv) {
  try {
    return cubind::cli::Run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "cubind: " << error.what() << '\n';
    return cubind::cli::kFailed;
  }
}
