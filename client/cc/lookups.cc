#include "client/cc/lookups.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "client/cc/cause.h"
#include "client/cc/process.h"
#include "client/cc/words.h"

namespace cubind::cc {
namespace {

using Paths = std::set<std::string>;

// The code that nvcc generates includes these after the preprocessor has run.
constexpr std::string_view kStubHeaders =
    "crt/host_runtime.h crt/storage_class.h crt/common_functions.h "
    "fatbinary_section.h";

struct Directive {
  std::string file;
  std::string keyword;  // Empty if a comment hides it.
  std::string rest;
};

// Also takes the white space around it.
std::string_view TakeIdentifier(std::string_view& text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  const std::string_view word = text.substr(
      0, std::ranges::find_if_not(text, IsInIdentifier) - text.begin());
  text = absl::StripLeadingAsciiWhitespace(text.substr(word.size()));
  return word;
}

std::string WithoutDelimiters(std::string_view name) {
  return std::string(name.substr(1, name.size() - 2));
}

absl::Status CheckText(const std::string& file, std::string_view text) {
  for (const char* word :
       {"__has_embed", "GCC dependency", "?\?=", "%:include"}) {
    if (absl::StrContains(text, word))
      return Refusal(Cause::kUnknownInput, absl::StrCat(file, " has ", word));
  }
  // The assembler reads the files of .incbin and .include, and ignores case. In
  // a C string, its quote has a backslash.
  const std::string lower = absl::AsciiStrToLower(text);
  bool assembler_reads = absl::StrContains(lower, ".incbin");
  constexpr std::string_view kInclude = ".include";
  for (size_t at = lower.find(kInclude); at != lower.npos;
       at = lower.find(kInclude, at + 1)) {
    const size_t next = lower.find_first_not_of(" \t", at + kInclude.size());
    assembler_reads |=
        next != lower.npos && (lower[next] == '"' || lower[next] == '\\');
  }
  if (assembler_reads)
    return Refusal(Cause::kUnknownInput,
                   absl::StrCat(file, " has .incbin or .include"));
  return absl::OkStatus();
}

// Comments and strings are not skipped, so that no mistake about where one ends
// can hide a directive.
void AddDirectives(const std::string& file, std::string_view text,
                   std::vector<Directive>& directives) {
  for (size_t at = text.find('#'); at != text.npos;
       at = text.find('#', at + 1)) {
    const std::string_view before = absl::StripTrailingAsciiWhitespace(
        text.substr(0, at).substr(text.find_last_of("\r\n", at) + 1));
    if (!before.empty() && !before.ends_with("*/") && before != "\xEF\xBB\xBF")
      continue;
    std::string_view line = text.substr(at + 1, text.find('\n', at) - at - 1);
    // A comment can carry a directive on to later lines.
    if (const size_t open = line.rfind("/*");
        open != line.npos && line.find("*/", open) == line.npos) {
      const size_t close = text.find("*/", at + 1 + open);
      line = text.substr(at + 1, text.find('\n', close) - at - 1);
    }
    const std::string_view keyword = TakeIdentifier(line);
    if (!keyword.empty() || line.starts_with("/*"))
      directives.push_back({file, std::string(keyword), std::string(line)});
  }
}

class LookupFinder {
 public:
  LookupFinder(const Preprocessed& unit, Roots& roots)
      : unit_(unit), roots_(roots) {
    for (const std::string& name : unit.includes) {
      if (name[1] == '/' || unit.next_includes.contains(name)) {
        Add(WithoutDelimiters(name), {}, lookups_.included);
      } else {
        AddUntilFound(WithoutDelimiters(name));
      }
    }
    // gcc includes this of its own accord, if it finds it.
    Add("stdc-predef.h", {}, lookups_.included);
  }

  // `folders` are searched as well as the search list.
  void Add(const std::string& name, const Paths& folders, Paths& paths) {
    if (name.starts_with('/')) {
      roots_.PinRootOf(name);
      paths.insert(name);
      return;
    }
    for (const Paths* list : {&folders, &unit_.search_folders}) {
      for (const std::string& folder : *list)
        paths.insert(absl::StrCat(folder, "/", name));
    }
  }

  // Only the source and the command line can name a precompiled header.
  void AddTopLevel(const std::string& name, const Paths& folders) {
    Add(name, folders, lookups_.included);
    Add(name + ".gch", folders, lookups_.precompiled);
    Add(name + ".pch", folders, lookups_.precompiled);
  }

  // A file that is looked up by a name cannot have just any name.
  void PinNames() {
    for (const Paths* paths :
         {&lookups_.included, &lookups_.tested, &lookups_.precompiled}) {
      for (const std::string& path : *paths) roots_.PinNameOf(path);
    }
  }

  // Unlike a directive's, its absolute path moves with its root.
  void AddAbsoluteForcedInclude(const std::string& name) {
    lookups_.included.insert(name);
    lookups_.precompiled.insert({name + ".gch", name + ".pch"});
  }

  absl::Status AddInclude(const Directive& directive, bool is_in_source) {
    if (directive.keyword == "embed")
      return Refusal(Cause::kUnknownInput, directive.file + " has #embed");
    if (!directive.keyword.empty() &&
        !IsListed(directive.keyword, "include include_next import")) {
      return absl::OkStatus();
    }
    if (const auto name = HeaderName(directive.rest)) {
      if (unit_.includes.contains(std::string(*name)))
        AddIncludeIn(directive.file, *name, is_in_source);
      return absl::OkStatus();
    }
    // A macro gives the name, so it can be any of the unit's.
    for (const std::string& name : unit_.includes)
      AddIncludeIn(directive.file, name, is_in_source);
    return absl::OkStatus();
  }

  // Adds the uses of `test`, which is __has_include or a macro that stands for
  // it. A macro that passes its argument on to `test` is added to `tests`.
  absl::Status AddTests(const Directive& directive, const std::string& test,
                        Words& tests) {
    std::string_view body = directive.rest;
    if (!absl::StrContains(body, test)) return absl::OkStatus();
    std::string macro;
    std::string_view parameters;
    if (directive.keyword == "define") {
      macro = TakeIdentifier(body);
      if (directive.rest[macro.size()] == '(')
        parameters = body.substr(1, body.find(')'));
    } else if (!IsListed(directive.keyword, "if elif ")) {
      return absl::OkStatus();
    }
    for (size_t at = body.find(test); at != body.npos;
         at = body.find(test, at + 1)) {
      std::string_view after = body.substr(at);
      if ((at > 0 && IsInIdentifier(body[at - 1])) ||
          TakeIdentifier(after) != test) {
        continue;
      }
      const bool is_call = absl::ConsumePrefix(&after, "(");
      if (!is_call && macro.empty() && !after.starts_with("/*")) continue;
      after = absl::StripLeadingAsciiWhitespace(after);
      const std::optional<std::string_view> name = HeaderName(after);
      // Only the operator itself, outside a macro, leaves <NAME> unexpanded.
      const bool may_expand =
          name && after[0] == '<' &&
          (!macro.empty() || !test.starts_with("__has_include")) &&
          HasMacro(WithoutDelimiters(*name));
      if (name && parameters.empty() && !may_expand) {
        Add(WithoutDelimiters(*name),
            after[0] == '"' ? FoldersOfUse(directive) : Paths{},
            lookups_.tested);
      } else if (!macro.empty() &&
                 (is_call ? !parameters.empty() && after.starts_with(parameters)
                          : parameters.empty())) {
        if (std::ranges::count(tests, macro) == 0) tests.push_back(macro);
      } else {
        return Refusal(Cause::kUnknownInput,
                       directive.file + " has a computed __has_include");
      }
    }
    return absl::OkStatus();
  }

  // `definition` starts with the macro's name.
  void AddMacro(std::string_view definition) {
    macros_.emplace(TakeIdentifier(definition));
  }

  Lookups& lookups() { return lookups_; }

 private:
  // The folders after the first that has the file make no difference. A missing
  // one may have been made since the preprocessor looked.
  void AddUntilFound(const std::string& name) {
    for (const SearchOrder& order : unit_.search_orders) {
      for (const Words* folders : {&order.missing, &order.for_quotes}) {
        for (const std::string& folder : *folders)
          lookups_.included.insert(absl::StrCat(folder, "/", name));
      }
      for (const std::string& folder : order.for_all) {
        const std::string path = absl::StrCat(folder, "/", name);
        lookups_.included.insert(path);
        std::error_code error;
        if (std::filesystem::is_regular_file(path, error)) break;
      }
    }
  }

  // A quoted name is first looked for beside the file.
  void AddIncludeIn(const std::string& file, std::string_view name,
                    bool is_source) {
    const bool is_quoted = name[0] == '"';
    const Paths own = is_quoted ? Paths{FolderOf(file)} : Paths{};
    if (is_source) {
      AddTopLevel(WithoutDelimiters(name), own);
    } else if (is_quoted) {
      lookups_.included.insert(
          absl::StrCat(FolderOf(file), "/", WithoutDelimiters(name)));
    }
  }

  bool HasMacro(const std::string& name) const {
    const Words words = absl::StrSplit(name, absl::ByAnyChar("/.-+"));
    return std::ranges::any_of(
        words, [&](const std::string& word) { return macros_.contains(word); });
  }

  // A macro can be used in any file.
  Paths FoldersOfUse(const Directive& directive) const {
    Paths folders = {FolderOf(directive.file)};
    if (directive.keyword != "define") return folders;
    for (const std::string& file : unit_.files) folders.insert(FolderOf(file));
    return folders;
  }

  const Preprocessed& unit_;
  Roots& roots_;
  std::set<std::string> macros_ = {"linux", "unix"};
  Lookups lookups_;
};

}  // namespace

absl::StatusOr<Lookups> FindLookups(const Command& command,
                                    const Preprocessed& unit, Roots& roots) {
  const std::string arguments = absl::StrJoin(command.arguments, " ");
  RETURN_IF_ERROR(CheckText("the command", arguments));
  if (absl::StrContains(arguments, "__has_include"))
    return Refusal(Cause::kUnknownInput, "the command has __has_include");

  LookupFinder finder(unit, roots);
  for (const std::string& name : command.forced_includes) {
    if (!name.starts_with('/')) finder.AddTopLevel(name, {"."});
  }
  if (command.is_nvcc) {
    finder.AddTopLevel("cuda_runtime.h", {"."});
    for (const std::string& name : SplitWords(kStubHeaders))
      finder.Add(name, {}, finder.lookups().included);
  }
  std::vector<Directive> directives;
  const std::string source = Resolved(command.source);
  for (const std::string& file : unit.files) {
    // Each process finds something else there, as at /dev/stdin.
    if (IsWithin(file, "/proc") ||
        (IsWithin(file, "/dev") && !IsWithin(file, "/dev/shm"))) {
      return Refusal(Cause::kFile, "the unit includes " + file);
    }
    ASSIGN_OR_RETURN(std::string text, ReadFile(file));
    absl::StrReplaceAll({{"\\\n", ""}, {"\\\r\n", ""}}, &text);
    RETURN_IF_ERROR(CheckText(file, text));
    roots.PinThoseIn(text);
    const size_t first = directives.size();
    AddDirectives(file, text, directives);
    const bool is_source = Resolved(file) == source;
    for (size_t i = first; i < directives.size(); ++i)
      RETURN_IF_ERROR(finder.AddInclude(directives[i], is_source));
  }
  for (const Directive& directive : directives) {
    if (directive.keyword == "define") finder.AddMacro(directive.rest);
  }
  for (const std::string& word : command.arguments)
    finder.AddMacro(absl::StripPrefix(word, "-D"));
  Words tests = {"__has_include", "__has_include_next"};
  for (size_t i = 0; i < tests.size(); ++i) {
    const std::string test = tests[i];  // The list grows.
    for (const Directive& directive : directives)
      RETURN_IF_ERROR(finder.AddTests(directive, test, tests));
  }
  finder.PinNames();
  for (const std::string& name : command.forced_includes) {
    if (name.starts_with('/')) finder.AddAbsoluteForcedInclude(name);
  }
  return std::move(finder.lookups());
}

}  // namespace cubind::cc
