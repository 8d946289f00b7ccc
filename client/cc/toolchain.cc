#include "client/cc/toolchain.h"

#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "client/cc/cause.h"

namespace cubind::cc {
namespace {

// The command without its outputs.
Words FlagWords(const Command& command, bool with_mode) {
  Words words = {command.compiler};
  for (const Flag& flag : command.flags) {
    if (with_mode || flag.role != Role::kMode) Append(words, flag.words);
  }
  return words;
}

// Adds a program, and the shared libraries that the loader finds for it.
absl::Status AddProgram(const std::string& program, Toolchain& toolchain,
                        Roots& roots) {
  ASSIGN_OR_RETURN(const std::string start, ReadFileStart(program, 4));
  if (start != "\177ELF")
    return Refusal(Cause::kCompiler, program + " is a script");
  toolchain.files.push_back(program);
  Variables variables = toolchain.variables;
  variables["LD_TRACE_LOADED_OBJECTS"] = "1";
  // A static program ignores the variable, and prints its version.
  ASSIGN_OR_RETURN(const Finished listed,
                   Ask({program, "--version"}, variables));
  for (std::string_view line : absl::StrSplit(listed.out, '\n')) {
    if (!absl::ConsumePrefix(&line, "\t")) continue;
    if (const size_t arrow = line.find(" => "); arrow != line.npos) {
      toolchain.libraries.emplace(line.substr(0, arrow));
      line.remove_prefix(arrow + 4);
    }
    if (!absl::StrContains(line, '/')) continue;
    toolchain.files.emplace_back(line.substr(0, line.rfind(" (")));
    // The program may name the library's folder by its absolute path.
    roots.PinRootOf(toolchain.files.back());
  }
  return absl::OkStatus();
}

// Reads the steps that `nvcc --dryrun` prints, and returns their programs.
absl::StatusOr<std::set<std::string>> ReadNvccSteps(const Command& command,
                                                    Toolchain& toolchain) {
  Words dry_run = FlagWords(command, /*with_mode=*/true);
  dry_run.emplace_back("--dryrun");
  ASSIGN_OR_RETURN(const Finished steps, Ask(dry_run, WithoutFlagVariables()));
  std::set<std::string> names;
  for (std::string_view line : absl::StrSplit(steps.err, '\n')) {
    if (!absl::ConsumePrefix(&line, "#$ ") || line.empty()) continue;
    const size_t end = line.find_first_of("= ");
    if (end != line.npos && line[end] == '=') {
      toolchain.variables[std::string(line.substr(0, end))] =
          line.substr(end + 1);
      continue;
    }
    std::string name = SplitWords(line).at(0);
    if (name == "rm" || name == "--") continue;
    if (name.starts_with("$CICC_PATH/"))
      name.replace(0, name.find('/'),
                   toolchain.variables["CICC_PATH"].value_or(""));
    names.insert(name);
    if (absl::StrContains(line, " -E ")) {
      const std::string_view step = line.substr(0, line.rfind(" -o "));
      toolchain.preprocessors.push_back(
          {"/bin/sh", "-c", absl::StrCat("exec ", step, " \"$@\""), "sh"});
    }
  }
  if (toolchain.preprocessors.empty())
    return Refusal(Cause::kCompiler, "nvcc's steps are not understood");
  return names;
}

// A hit does not run nvcc, so all that decides its steps must be in `files`.
absl::Status AddNvcc(const Command& command, const HostDriver& host,
                     Toolchain& toolchain, Roots& roots) {
  ASSIGN_OR_RETURN(std::set<std::string> names,
                   ReadNvccSteps(command, toolchain));
  const auto value = [&](const char* name) {
    return toolchain.variables[name].value_or("");
  };
  const std::string path = value("PATH");
  std::string_view own_path = path;
  absl::ConsumeSuffix(&own_path, Variable("PATH"));
  absl::ConsumeSuffix(&own_path, ":");
  ASSIGN_OR_RETURN(const HostDriver seen, DescribeHostDriver(command, path));
  const auto unknown = [](const std::string& program) {
    return Refusal(Cause::kCompiler, "nvcc runs an unexpected " + program);
  };
  if (seen.description != host.description) return unknown("assembler");
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const std::string program, FindProgram(name, path));
    if (Resolved(program) == Resolved(command.host_compiler)) continue;
    if (!IsListed(program.substr(program.rfind('/') + 1),
                  "cicc cudafe++ ptxas fatbinary") ||
        !FindProgram(name, own_path).ok()) {
      return unknown(program);
    }
    RETURN_IF_ERROR(AddProgram(program, toolchain, roots));
  }
  names.insert("as");
  for (const std::string_view folder : absl::StrSplit(own_path, ':')) {
    for (const std::string& name : names) {
      toolchain.files.push_back(absl::StrContains(name, '/')
                                    ? name
                                    : absl::StrCat(folder, "/", name));
    }
  }
  const std::string profile = value("_HERE_") + "/nvcc.profile";
  roots.PinThoseIn(ReadFile(profile).value_or(""));
  Append(toolchain.files,
         {profile, value("NVVMIR_LIBRARY_DIR") + "/libdevice.10.bc"});
  return AddProgram(command.compiler, toolchain, roots);
}

// nvcc's profile puts a folder in front of the job's LD_LIBRARY_PATH.
void AddNvccsLibraryPath(Toolchain& toolchain) {
  const std::string path = toolchain.variables["LD_LIBRARY_PATH"].value_or(
      Variable("LD_LIBRARY_PATH"));
  for (const std::string_view folder :
       absl::StrSplit(absl::StripSuffix(path, Variable("LD_LIBRARY_PATH")), ':',
                      absl::SkipEmpty())) {
    for (const std::string& name : toolchain.libraries)
      toolchain.files.push_back(absl::StrCat(folder, "/", name));
  }
}

}  // namespace

absl::StatusOr<Toolchain> FindToolchain(const Command& command,
                                        const HostDriver& host, Roots& roots) {
  Toolchain toolchain;
  if (command.is_nvcc) {
    RETURN_IF_ERROR(AddNvcc(command, host, toolchain, roots));
  } else {
    toolchain.preprocessors = {FlagWords(command, /*with_mode=*/false)};
    toolchain.preprocessors[0].emplace_back("-E");
  }
  for (const std::string& program : host.programs) {
    roots.PinRootOf(program);
    RETURN_IF_ERROR(AddProgram(program, toolchain, roots));
  }
  if (command.is_nvcc) AddNvccsLibraryPath(toolchain);
  return toolchain;
}

Variables WithoutFlagVariables() {
  return {{"NVCC_PREPEND_FLAGS", std::nullopt},
          {"NVCC_APPEND_FLAGS", std::nullopt}};
}

}  // namespace cubind::cc
