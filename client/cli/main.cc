// The command line of `cubind`.
#include <algorithm>
#include <exception>
#include <iostream>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "client/cli/admin_commands.h"
#include "client/cli/child.h"
#include "client/cli/commands.h"
#include "client/cli/flags.h"

namespace cubind::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;
constexpr unsigned kMostJobs = 1024;

// What a script passes when its variable is unset.
std::string NotEmpty(const std::string& value) {
  return value.empty() ? "the value is empty" : "";
}

void AddOptionFlags(CLI::App& command, CompileFlags& flags) {
  const std::pair<const char*, const char*> shortcuts[] = {
      {"--num-warps", "num_warps"},
      {"--num-stages", "num_stages"},
      {"--maxnreg", "maxnreg"}};
  for (const auto& [flag, name] : shortcuts) {
    command
        .add_option_function<int>(
            flag,
            [&flags, name](int value) {
              flags.options[name] = std::to_string(value);
            },
            std::string("Short for --option ") + name + "=N")
        ->option_text("N");
  }
  command
      .add_option("--option", "One of Triton's CUDAOptions; may be repeated")
      ->option_text("NAME=VALUE")
      ->take_all()
      ->each([&flags](const std::string& setting) {
        const size_t equals = setting.find('=');
        if (equals == std::string::npos)
          throw CLI::ValidationError("'" + setting + "' is not NAME=VALUE");
        flags.options[setting.substr(0, equals)] = setting.substr(equals + 1);
      });
}

CLI::Option* AddChoice(CLI::App& command, const std::string& flag,
                       const std::map<std::string, int>& choices, int& chosen,
                       const std::string& help) {
  return command
      .add_option_function<std::string>(
          flag, [&](const std::string& name) { chosen = choices.at(name); },
          help)
      ->check(CLI::IsMember(choices));
}

CLI::App* AddCompile(CLI::App& app, CompileFlags& flags) {
  std::vector<std::string> kinds;
  for (const InputKind& kind : kInputKinds) kinds.emplace_back(kind.name);
  static const std::map<std::string, int> languages = {
      {"triton", CUBIND_LANGUAGE_TRITON}, {"gluon", CUBIND_LANGUAGE_GLUON}};

  CLI::App* command =
      app.add_subcommand("compile", "Compile kernels to cubins");
  command->footer(
      "Example: cubind compile kernels/ --arch sm_90a -o out --emit ptx");
  command->add_option("PATH", flags.paths, "Files, or folders to search")
      ->required()
      ->check(NotEmpty)
      ->type_name("");
  command
      ->add_option("-o,--output", flags.output_dir,
                   "Where to write STEM.cubin and STEM.json")
      ->required()
      ->check(NotEmpty)
      ->type_name("DIR");
  command
      ->add_option("--arch", flags.arch,
                   "Such as sm_90a or gfx942; by default that of STEM.json, "
                   "else the GPU's")
      ->check(NotEmpty)
      ->option_text("ARCH");
  command
      ->add_option("-j,--jobs", flags.jobs,
                   "How many kernels to ask for at once")
      ->check(CLI::Range(1U, kMostJobs))
      ->option_text("N");
  command
      ->add_option("--from", flags.from,
                   "The kind of input; by default the earliest stage present")
      ->check(CLI::IsMember(kinds))
      ->type_name("KIND");
  AddChoice(*command, "--engine", kEngines, flags.engine,
            "The compiler; by default native")
      ->type_name("ENGINE");
  AddChoice(*command, "--language", languages, flags.language,
            "The front end that made a .source; by default the IR tells")
      ->type_name("LANGUAGE");
  command
      ->add_option("--emit", flags.emit,
                   "Also write these stages, as STEM.STAGE")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember({"ttir", "layout", "ttgir", "llir", "ptx", "cubin",
                             "amdgcn", "hsaco"}))
      ->type_name("STAGE");
  AddOptionFlags(*command, flags);
  command->add_flag(
      "--keep-source-paths", flags.keep_source_paths,
      "Keep the file names of the IR's locations, for profilers and asserts");
  return command;
}

CLI::App* AddServe(CLI::App& app, ServeFlags& flags) {
  CLI::App* command =
      app.add_subcommand("serve", "Run the daemon in the foreground");
  command->footer(
      "Example: cubind serve --listen unix:/tmp/build.sock --workers 8");
  command
      ->add_option("--listen", flags.listen,
                   "unix:PATH or HOST:PORT; by default where clients look")
      ->check(NotEmpty)
      ->option_text("ADDRESS");
  command
      ->add_option("--workers", flags.workers,
                   "How many kernels to compile at once")
      ->check(CLI::Range(1U, kMostJobs))
      ->option_text("N");
  command->add_option("--config", flags.config, "The daemon's configuration")
      ->check(CLI::ExistingFile)
      ->option_text("FILE");
  return command;
}

CLI::App* AddRun(CLI::App& app, RunFlags& flags) {
  CLI::App* command = app.add_subcommand(
      "run", "Run a job whose Triton and torch.compile use the daemon");
  command->footer(
      "Example: cubind run -- torchrun --nproc-per-node 8 train.py");
  command
      ->add_option("--record", flags.record_dir,
                   "Keep the job's requests in this folder, for `cubind warm`")
      ->check(NotEmpty)
      ->option_text("DIR");
  command->add_flag("--strict", flags.is_strict,
                    "Fail on a kernel that is not in the cache");
  // For the help and for usage errors alone.
  command->add_option("COMMAND", "The job and its arguments")
      ->required(flags.job.empty())
      ->expected(-1)
      ->type_name("");
  return command;
}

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
  app.set_version_flag("--version", std::string("cubind ") + cubind_version());
  app.require_subcommand(0, 1);
  CompileFlags compile_flags;
  ServeFlags serve_flags;
  const CLI::App* compile = AddCompile(app, compile_flags);
  const CLI::App* run = AddRun(app, run_flags);
  const CLI::App* serve = AddServe(app, serve_flags);
  const CLI::App* stop = app.add_subcommand(
      "stop", "Stop the daemon, and wait until it has exited");
  CLI::App* stats = app.add_subcommand(
      "stats", "Show what the daemon has done since it started");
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
