#include "client/cc/command.h"

#include <algorithm>
#include <filesystem>
#include <string_view>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/on_off.h"
#include "base/status_macros.h"
#include "client/cc/arguments.h"
#include "client/cc/cause.h"
#include "client/cc/dependency_file.h"
#include "client/cc/process.h"

namespace cubind::cc {
namespace {

namespace fs = std::filesystem;

absl::Status NotOneUnit() {
  return Refusal(Cause::kNotOneUnit, "the command does not compile one unit");
}

// Such as "gcc", "clang++-21" or "x86_64-linux-gnu-g++-12".
bool HasHostCompilersName(const fs::path& path) {
  const Words parts = absl::StrSplit(path.filename().native(), '-');
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    if (part->find_first_not_of("0123456789.") != part->npos)
      return IsListed(*part, "gcc g++ cc c++ clang clang++");
  }
  return false;
}

// Checks the flags that nvcc passes on to another program.
absl::Status AddForwarded(const Flag& flag, Command& command) {
  const Words words = SplitWords(absl::StrReplaceAll(flag.value, {{",", " "}}));
  for (size_t i = 0; i < words.size();) {
    if (flag.role == Role::kToolFlags) {
      if (!IsKnownToolFlag(words[i++])) return NotUnderstood(flag.value);
      continue;
    }
    ASSIGN_OR_RETURN(const Flag inner, ReadFlag(words, i, /*is_nvcc=*/false));
    if (inner.role != Role::kPlain && inner.role != Role::kRecordsPaths)
      return NotUnderstood(flag.name + " " + flag.value);
    command.records_paths |= inner.role == Role::kRecordsPaths;
    Append(command.host_flags, inner.words);
  }
  return absl::OkStatus();
}

absl::Status SetOnce(std::string& field, std::string_view value,
                     std::string_view what) {
  if (!field.empty()) return NotUnderstood(absl::StrCat("a second ", what));
  field = value;
  return absl::OkStatus();
}

// Notes a flag that decides the output's content.
absl::Status AddFlag(const Flag& flag, Command& command) {
  command.flags.push_back(flag);
  switch (flag.role) {
    case Role::kSource:
      if (!command.source.empty()) return NotOneUnit();
      command.source = flag.value;
      return absl::OkStatus();
    case Role::kMode: {
      const std::string mode = flag.name.substr(flag.name.rfind('-') + 1);
      // -dc is -c with -rdc=true.
      command.records_paths |= mode == "dc";
      return SetOnce(command.mode, IsListed(mode, "c compile dc") ? "o" : mode,
                     "kind of output");
    }
    case Role::kLanguage:
      if (!command.source.empty()) return NotUnderstood("-x after the input");
      return SetOnce(command.language, flag.value, "-x");
    case Role::kHostCompiler:
      return SetOnce(command.host_compiler, flag.value, "host compiler");
    case Role::kHostFlags:
    case Role::kToolFlags:
      return AddForwarded(flag, command);
    case Role::kIncludeFolder:
      command.include_folders.push_back(flag.value);
      return absl::OkStatus();
    case Role::kLibraryFolder:
      command.library_folders.push_back(flag.value);
      return absl::OkStatus();
    case Role::kForcedInclude:
      if (absl::StrContains(flag.value, ',')) return NotUnderstood(flag.value);
      command.forced_includes.push_back(flag.value);
      return absl::OkStatus();
    default:
      command.records_paths |= flag.role == Role::kRecordsPaths;
      if (!command.is_nvcc) {
        Append(command.host_flags, flag.words);
      } else if (absl::StrContains(flag.value, "native") &&
                 !IsListed(flag.name, "-D --define-macro")) {
        return NotUnderstood("a target that depends on the machine's GPUs");
      }
      return absl::OkStatus();
  }
}

// Only some kinds of output have a flag of their own.
absl::Status DeduceMode(Command& command) {
  if (!command.is_nvcc && !command.output.empty()) {
    if (command.language.ends_with("-header")) {
      command.mode = "gch";
      command.records_paths = true;
    } else if (command.mode.empty() &&
               std::ranges::count(command.host_flags, "-shared") != 0) {
      command.mode = "so";
    }
  }
  if (command.mode.empty() || command.source.empty()) return NotOneUnit();
  Words for_linker;
  for (const Flag& flag : command.flags) {
    if (flag.words[0].starts_with("-Wl,"))
      Append(for_linker, absl::StrSplit(flag.words[0].substr(4), ','));
    // With one of these, gcc links even if its only input is a header.
    if (command.mode == "gch" && (flag.name == "-l" || !for_linker.empty()))
      return NotOneUnit();
  }
  return command.mode == "so" ? CheckLinkerFlags(for_linker) : absl::OkStatus();
}

int NvccThreads(const Command& command) {
  int threads = 1;
  int targets = 0;
  for (const Flag& flag : command.flags) {
    targets += IsListed(flag.name, "-gencode --generate-code");
    if (IsListed(flag.name, "-t --threads") &&
        !absl::SimpleAtoi(flag.value, &threads)) {
      threads = 1;
    }
  }
  // Zero stands for all cores.
  return std::max(1, threads == 0 ? targets : std::min(threads, targets));
}

// A probe such as --version, or a link, is not refused for its flags.
bool MayCompile(const Words& arguments) {
  return std::ranges::any_of(arguments, [](const std::string& word) {
    return word.ends_with("-header") ||
           IsListed(
               word,
               "-c --compile -dc -cubin --cubin -ptx --ptx -fatbin --fatbin "
               "-shared");
  });
}

absl::Status ReadFlags(Command& command) {
  if (!MayCompile(command.arguments)) return NotOneUnit();
  std::string dependencies;
  size_t quoted_targets = 0;
  for (size_t i = 0; i < command.arguments.size();) {
    ASSIGN_OR_RETURN(const Flag flag,
                     ReadFlag(command.arguments, i, command.is_nvcc));
    if (flag.role == Role::kOutput) {
      RETURN_IF_ERROR(SetOnce(command.output, flag.value, "output"));
    } else if (flag.role == Role::kDependencyFile) {
      RETURN_IF_ERROR(SetOnce(command.dependency_file, flag.value, "-MF"));
    } else if (flag.role == Role::kDependencies ||
               flag.role == Role::kUserDependencies) {
      RETURN_IF_ERROR(SetOnce(dependencies, flag.name, "-MD or -MMD"));
      command.lists_system_headers = flag.role == Role::kDependencies;
    } else if (flag.role == Role::kTarget) {
      command.targets.push_back(flag.value);
    } else if (flag.role == Role::kQuotedTarget) {
      command.targets.push_back(QuoteForMake(flag.value));
      ++quoted_targets;
    } else if (flag.role == Role::kPhonyTargets) {
      command.has_phony_targets = true;
    } else {
      RETURN_IF_ERROR(AddFlag(flag, command));
    }
  }
  RETURN_IF_ERROR(DeduceMode(command));
  const bool has_default_output = command.output.empty();
  if (has_default_output)
    command.output = fs::path(command.source).stem() += "." + command.mode;
  if (dependencies.empty()) {
    return command.dependency_file.empty() && command.targets.empty() &&
                   !command.has_phony_targets
               ? absl::OkStatus()
               : NotUnderstood("a flag for dependencies without -MD or -MMD");
  }
  if (command.dependency_file.empty())
    command.dependency_file = fs::path(command.output).replace_extension("d");
  // nvcc then names an object, and gcc reorders targets and drops a "./".
  if (command.is_nvcc && command.mode != "o" && has_default_output &&
      command.targets.empty()) {
    return NotUnderstood("a dependency file for nvcc's default output");
  }
  if (quoted_targets != 0 && quoted_targets != command.targets.size())
    return NotUnderstood("-MQ beside -MT");
  if (command.targets.empty()) command.targets = {QuoteForMake(command.output)};
  for (const std::string& target : command.targets) {
    if (target.starts_with("./")) return NotUnderstood("the target " + target);
  }
  if (command.is_nvcc &&
      (command.targets.size() > 1 ||
       command.targets[0].find_first_of(" #") != std::string::npos)) {
    return NotUnderstood("the target " + command.targets[0]);
  }
  return absl::OkStatus();
}

absl::Status CheckFiles(const Command& command) {
  const std::string extension = fs::path(command.source).extension();
  const char* extensions = command.is_nvcc ? ".cu" : ".c .cc .cpp .cxx";
  const char* languages = command.is_nvcc         ? "cu"
                          : command.mode == "gch" ? "c-header c++-header"
                                                  : "c c++";
  if (!(command.language.empty() ? IsListed(extension, extensions)
                                 : IsListed(command.language, languages))) {
    return NotUnderstood("the language of " + command.source,
                         Cause::kNotOneUnit);
  }
  std::error_code error;
  if (!fs::is_regular_file(command.source, error))
    return NotUnderstood("the input " + command.source, Cause::kFile);
  // The second preprocessor would empty a pipe before the compiler reads it.
  for (const std::string& path : command.forced_includes) {
    if (fs::exists(path, error) && !fs::is_regular_file(path, error))
      return NotUnderstood("the header " + path, Cause::kFile);
  }
  for (const std::string& path : {command.output, command.dependency_file}) {
    const fs::file_status status = fs::symlink_status(path, error);
    if (path == "-" || (fs::exists(status) && !fs::is_regular_file(status)) ||
        fs::equivalent(path, command.source, error)) {
      return NotUnderstood("the output " + path, Cause::kFile);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> FindHostCompiler(const Command& command) {
  if (!command.is_nvcc) return command.compiler;
  std::string name = command.host_compiler;
  if (name.empty()) name = Variable("NVCC_CCBIN");
  if (name.empty()) name = "gcc";
  std::error_code error;
  if (absl::StrContains(name, '/') && fs::is_directory(name, error))
    name += "/gcc";
  return FindProgram(name, SearchPathOf(command));
}

}  // namespace

std::string SearchPathOf(const Command& command) {
  if (!command.is_nvcc) return Variable("PATH");
  return absl::StrCat(fs::path(command.compiler).parent_path().native(), ":",
                      Variable("PATH"));
}

absl::StatusOr<Command> ParseCommand(const Words& words) {
  Command command;
  ASSIGN_OR_RETURN(command.compiler, FindProgram(words[0], Variable("PATH")));
  command.is_nvcc = command.compiler.ends_with("/nvcc");
  ASSIGN_OR_RETURN(command.arguments, AllArguments(words, command.is_nvcc));
  RETURN_IF_ERROR(ReadFlags(command));
  RETURN_IF_ERROR(CheckFiles(command));
  // It would list its own headers by relative paths.
  if (command.is_nvcc && !command.dependency_file.empty() &&
      words[0] != command.compiler && absl::StrContains(words[0], '/')) {
    return NotUnderstood("the relative path " + words[0], Cause::kCompiler);
  }
  command.threads = NvccThreads(command);
  command.allows_any_paths =
      ParseOnOff(Variable("CUBIND_CC_ANY_PATHS")).value_or(false);
  command.has_temporary_source =
      command.allows_any_paths ||
      ParseOnOff(Variable("CUBIND_CC_TEMPORARY_SOURCE")).value_or(false);
  ASSIGN_OR_RETURN(command.host_compiler, FindHostCompiler(command));
  // A link named gcc may lead to another launcher.
  if (!HasHostCompilersName(command.host_compiler) ||
      !HasHostCompilersName(Resolved(command.host_compiler)) ||
      (command.is_nvcc && !Resolved(command.compiler).ends_with("/nvcc"))) {
    return NotUnderstood("the compiler " + command.host_compiler,
                         Cause::kCompiler);
  }
  return command;
}

}  // namespace cubind::cc
