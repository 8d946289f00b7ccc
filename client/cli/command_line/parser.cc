#include "client/cli/command_line/parser.h"

#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "client/cli/command_line/commands.h"
#include "client/cli/common/messages.h"

namespace cubind::cli {
namespace {

using Words = std::vector<std::string>;

constexpr char kFooter[] = R"(VARIABLES:
  CUBIND_CACHE_DIR      The cache; by default ~/.cache/cubind
  CUBIND_CACHE_SIZE     The cap on its size, such as 10GiB
  CUBIND_SEED_DIRS      Read-only caches to search too
  CUBIND_REMOTE         The URL of a cache that machines share
  CUBIND_ADDRESS        The daemon to use; by default one starts on demand
  CUBIND_ENGINE         The compiler for `cubind run`: triton, native or auto
  CUBIND_STRICT         If 1, a kernel that is not in the cache is an error
  CUBIND_BUILDS         If 0, a job runs nvcc and g++ without `cubind cc`
  CUBIND_TRITON_PYTHON  A Python that has Triton, for the triton engine

Example: cubind run -- python train.py
`cubind help COMMAND` shows the flags of each command, and an example.)";

// Takes the job off "run [FLAG...] [--] JOB" or "cc JOB". The parser would take
// some of its words for flags or subcommands, and split those that look like
// lists.
Words TakeJob(Words& words) {
  if (words.empty() || (words[0] != "run" && words[0] != "cc")) return {};
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string word = words[i];
    if (word == "--record") ++i;
    if (word.starts_with('-') && word != "--") continue;
    Words job(words.begin() + i + (word == "--"), words.end());
    words.resize(i);
    return job;
  }
  return {};
}

// Checks the leading words that must name commands, because CLI11 would only
// say that one is missing. Rewrites "help cache ls" as "cache ls --help".
Status ResolveCommandNames(const CLI::App* app, Words& words) {
  const bool is_help = !words.empty() && words[0] == "help" &&
                       (words.size() == 1 || !words[1].starts_with('-'));
  if (is_help) words.erase(words.begin());
  std::string path;
  size_t names = 0;
  for (; names < words.size() && !words[names].starts_with('-'); ++names) {
    if (!is_help && app->get_subcommands({}).empty()) break;
    app = app->get_subcommand_no_throw(words[names]);
    if (app == nullptr) {
      return WrongUsage("'" + words[names] + "' is not a command of `cubind" +
                        path + "`; see `cubind help" + path + "`");
    }
    path += ' ' + words[names];
  }
  if (is_help) {
    words.resize(names);
    words.emplace_back("--help");
  }
  return {};
}

StatusOr<bool> Dispatch(
    Words words, const std::function<StatusOr<bool>(const Flags&)>& run) {
  Flags flags = {.arguments = TakeJob(words)};
  CLI::App app("Compiles GPU kernels through a caching daemon.", "cubind");
  app.set_version_flag(
      "--version", "",
      "Show the release, and the toolchains that it has or finds");
  app.require_subcommand(0, 1);
  DefineCommands(app, flags);
  app.footer(kFooter);
  app.get_formatter()->enable_footer_formatting(false);
  RETURN_IF_ERROR(ResolveCommandNames(&app, words));
  try {
    app.parse(Words(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    std::cout << app.help();
    return true;
  } catch (const CLI::CallForVersion&) {
    flags.command = "--version";
  } catch (const CLI::ParseError& error) {
    return WrongUsage(std::string(error.what()) +
                      "\nRun with --help for more information.");
  }
  if (flags.command != "help") return run(flags);
  return WrongUsage("a command is required\n" + app.help());
}

}  // namespace

int ParseAndRun(int argc, char** argv,
                const std::function<StatusOr<bool>(const Flags&)>& run) {
  try {
    StatusOr<bool> succeeded = Dispatch({argv + (argc > 0), argv + argc}, run);
    if (succeeded.ok()) return *succeeded ? 0 : 1;
    PrintError(succeeded.status().message());
    return succeeded.status().code() == CUBIND_ERROR_INVALID_ARGUMENT ? 2 : 1;
  } catch (const std::exception& error) {
    PrintError(error.what());
    return 1;
  }
}

}  // namespace cubind::cli
