#include "client/cc/preprocess.h"

#include <algorithm>
#include <filesystem>
#include <string_view>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "client/cc/cause.h"
#include "client/cc/dependency_file.h"
#include "client/cc/paths_in_code.h"
#include "client/cc/process.h"

namespace cubind::cc {
namespace {

constexpr const char* kTimeMacros[] = {"__TIME__", "__DATE__", "__TIMESTAMP__"};

// Reads the search list that -v prints.
absl::Status AddSearchFolders(std::string_view log, const Command& command,
                              Roots& roots, Preprocessed& unit) {
  SearchOrder order;
  Words* list = nullptr;
  for (std::string_view line : absl::StrSplit(log, '\n')) {
    if (line == "End of search list.") {
      unit.search_orders.insert(order);
      return absl::OkStatus();
    }
    if (absl::ConsumePrefix(&line, "ignoring duplicate directory \"")) {
      line.remove_suffix(1);
    } else if (absl::ConsumePrefix(&line,
                                   "ignoring nonexistent directory \"")) {
      line.remove_suffix(1);
      order.missing.emplace_back(line);
    } else if (list == nullptr || !absl::ConsumePrefix(&line, " ")) {
      if (line == "#include \"...\" search starts here:")
        list = &order.for_quotes;
      if (line == "#include <...> search starts here:") list = &order.for_all;
      continue;
    } else if (line.ends_with(')')) {
      break;  // A header map or a framework.
    } else {
      list->emplace_back(line);
    }
    const std::string folder(line);
    unit.search_folders.insert(folder);
    if (std::ranges::count(command.include_folders, folder) == 0)
      roots.PinUnlessNvccsOwn(folder);
  }
  return Refusal(Cause::kCompiler, "the search list is not understood");
}

// gcc leaves out of its list a folder at whose path there is a file.
void AddNamedFolders(const Command& command, std::set<std::string>& folders) {
  Words named = command.include_folders;
  for (const char* name : {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"})
    Append(named, absl::StrSplit(Variable(name), ':', absl::SkipEmpty()));
  for (const std::string& path : named) {
    std::error_code error;
    if (std::filesystem::is_regular_file(path, error)) folders.insert(path);
  }
}

// Reads the directives that -dI prints, in which macros have been expanded.
void AddIncludes(std::string_view text, Preprocessed& unit) {
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    const std::string_view directive = absl::StripLeadingAsciiWhitespace(line);
    if (!directive.starts_with("#include") && !directive.starts_with("#import"))
      continue;
    const size_t start = std::min(line.find_first_of("<\""), line.size());
    const auto name = HeaderName(line.substr(start));
    if (!name) continue;
    unit.includes.emplace(*name);
    if (directive.starts_with("#include_next"))
      unit.next_includes.emplace(*name);
  }
}

// gcc may resolve the links and dots in a system header's path, which can hide
// the root that led to it.
void PinRootsOfStrayFiles(const Preprocessed& unit, const Command& command,
                          Roots& roots) {
  Words known = {FolderOf(command.source)};
  Append(known, command.forced_includes);
  for (const std::string& folder : unit.search_folders) {
    if (roots.IsUnderRoot(folder) || !folder.starts_with('/')) continue;
    known.emplace_back(absl::StripSuffix(folder, "/"));
    if (const std::string real = Resolved(folder); !real.empty())
      known.push_back(real);
  }
  for (const std::string& file : unit.files) {
    const auto has = [&](const auto& folder) { return IsWithin(file, folder); };
    if (file.starts_with('/') && !roots.IsUnderRoot(file) &&
        std::ranges::none_of(known, has)) {
      roots.PinAll();
      roots.PinWorkingDirectory();
    }
  }
}

absl::StatusOr<Preprocessed> RunPreprocessors(const Command& command,
                                              const Toolchain& toolchain,
                                              const Words& flags,
                                              Roots& roots) {
  Preprocessed unit;
  for (Words words : toolchain.preprocessors) {
    const TemporaryDependencyFile rules;
    Append(words, flags);
    Append(words, {"-w", "-v", "-dI"});
    Append(words, rules.flags());
    ASSIGN_OR_RETURN(const Finished run, Ask(words, toolchain.variables));
    ASSIGN_OR_RETURN(const Words files, ReadPrerequisites(rules.path()));
    unit.files.insert(files.begin(), files.end());
    RETURN_IF_ERROR(AddSearchFolders(run.err, command, roots, unit));
    for (const char* macro : kTimeMacros) {
      if (absl::StrContains(run.out, macro))
        return Refusal(Cause::kTimeMacro, absl::StrCat("the unit has ", macro));
    }
    PinRootsOfCode(run.out, roots);
    AddIncludes(run.out, unit);
    unit.digest += AsBytes(Sha256Of(run.out));
  }
  AddNamedFolders(command, unit.search_folders);
  PinRootsOfStrayFiles(unit, command, roots);
  // Other flags, such as -D, are keyed as they are spelled. So a
  // path in one does not move with its root.
  for (const Flag& flag : command.flags) {
    if (!NamesRoot(flag.role)) roots.PinThoseIn(flag.words.back());
  }
  return unit;
}

}  // namespace

std::optional<std::string_view> HeaderName(std::string_view text) {
  if (!text.starts_with('"') && !text.starts_with('<')) return std::nullopt;
  const size_t end = text.find(text[0] == '<' ? '>' : '"', 1);
  if (end == text.npos) return std::nullopt;
  return text.substr(0, end + 1);
}

absl::StatusOr<Preprocessed> Preprocess(const Command& command,
                                        const Toolchain& toolchain,
                                        Roots& roots) {
  // A macro that stands for itself stays in the output wherever it is used.
  Words flags;
  for (const char* macro : kTimeMacros)
    flags.push_back(absl::StrCat("-D", macro, "=", macro));
  return RunPreprocessors(command, toolchain, flags, roots);
}

absl::StatusOr<Preprocessed> PreprocessAfterPrecompiledHeader(
    const Command& command, const Toolchain& toolchain, Roots& roots) {
  return RunPreprocessors(command, toolchain, {"-fpch-preprocess"}, roots);
}

}  // namespace cubind::cc
