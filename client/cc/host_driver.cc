#include "client/cc/host_driver.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "client/cc/cause.h"
#include "client/cc/process.h"

namespace cubind::cc {
namespace {

bool IsC(const Command& command) {
  if (!command.language.empty())
    return IsListed(command.language, "c c-header");
  // g++ takes a C file for C++.
  const std::string& path = command.compiler;
  return command.source.ends_with(".c") &&
         !absl::StrContains(path.substr(path.rfind('/')), "++");
}

// Empty if the step does not have the flag.
std::string ValueOf(const Words& step, std::string_view flag) {
  const auto found = std::ranges::find(step, flag);
  return step.end() - found >= 2 ? found[1] : "";
}

// gcc links through collect2, which looks for the linker in this order.
absl::StatusOr<std::string> LinkerOfCollect2(std::string_view compiler_path,
                                             std::string_view search_path) {
  for (const char* name : {"real-ld", "collect-ld", "ld"}) {
    if (auto found = FindProgram(name, compiler_path); found.ok()) return found;
  }
  return FindProgram("ld", search_path);
}

}  // namespace

Words EmptyUnitCommand(const Command& command) {
  // With -pipe, gcc names no temporary file but a linker's input.
  Words words = {command.host_compiler, "-pipe"};
  Append(words, command.host_flags);
  if (command.mode != "so") words.emplace_back("-c");
  Append(words,
         {"-x", IsC(command) ? "c" : "c++", "/dev/null", "-o", "/dev/null"});
  return words;
}

absl::StatusOr<HostDriver> DescribeHostDriver(const Command& command,
                                              const std::string& search_path) {
  Words probe = EmptyUnitCommand(command);
  probe.emplace_back("-###");
  ASSIGN_OR_RETURN(const Finished steps, Ask(probe, {{"PATH", search_path}}));
  HostDriver host = {.programs = {command.host_compiler}};
  std::string_view compiler_path;
  Words temporaries;
  for (std::string_view line : absl::StrSplit(steps.err, '\n')) {
    if (absl::ConsumePrefix(&line, "COMPILER_PATH=")) compiler_path = line;
    Words step = SplitWords(line);
    if (!line.starts_with(' ') || step.empty() || step[0] == "(in-process)")
      continue;
    ASSIGN_OR_RETURN(step[0], FindProgram(step[0], search_path));
    host.programs.push_back(step[0]);
    host.is_clang |= step.size() > 1 && step[1] == "-cc1";
    if (const std::string plugin = ValueOf(step, "-plugin"); !plugin.empty())
      host.linker_plugins.push_back(plugin);
    if (const std::string made = ValueOf(step, "-o"); made.ends_with(".o"))
      temporaries.push_back(made);
    step[0] = Resolved(step[0]);
    // clang names the working directory, but uses it only with -g.
    std::erase_if(step, [&](const std::string& word) {
      return word.starts_with("-fdebug-compilation-dir=") ||
             word.starts_with("-fcoverage-compilation-dir=") ||
             word.starts_with("-plugin-opt=-fresolution=") ||
             std::ranges::count(temporaries, word) != 0;
    });
    Append(host.description, step);
  }
  if (host.description.empty())
    return Refusal(Cause::kCompiler, "the compiler's steps are not understood");
  if (command.mode == "gch" && host.is_clang) {
    return Refusal(Cause::kPrecompiledHeader,
                   "clang's precompiled headers depend on the times of files");
  }
  if (command.mode == "so") {
    if (host.programs.back().ends_with("/collect2")) {
      ASSIGN_OR_RETURN(host.programs.emplace_back(),
                       LinkerOfCollect2(compiler_path, search_path));
    }
    host.linker = host.programs.back();
  }
  return host;
}

}  // namespace cubind::cc
